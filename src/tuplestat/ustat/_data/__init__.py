"""From what users pass to a series."""
