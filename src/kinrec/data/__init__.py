"""Logs, ids and the merged user-item pairs that models learn from."""
