"""Graph collaborative filtering."""
