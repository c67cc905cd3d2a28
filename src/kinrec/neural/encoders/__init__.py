"""Encoders, which turn nodes of the user-item graph into vectors."""
