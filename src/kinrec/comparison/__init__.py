"""Evaluating several models on one split."""
