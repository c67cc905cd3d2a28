"""Metrics, and the holdouts that models tune and check themselves on."""
