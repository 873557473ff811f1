"""From columns to a `Study`."""
