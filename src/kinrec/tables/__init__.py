"""Results as tables: shown, converted and written."""
