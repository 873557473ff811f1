"""What files and frames of series are both searched for: dates, and codes of a missing value."""
