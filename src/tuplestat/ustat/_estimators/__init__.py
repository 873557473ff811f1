"""Statistics that are bound to a series."""
