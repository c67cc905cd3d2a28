"""Rebuilding the tables and figures of a paper."""
