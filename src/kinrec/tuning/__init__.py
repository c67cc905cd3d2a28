"""Searching a model's settings within a time budget, on validation data."""
