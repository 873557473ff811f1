"""Visits every set, and keeps the best."""
