"""How one set is scored."""
