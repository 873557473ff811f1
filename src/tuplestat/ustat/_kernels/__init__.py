"""The statistics that users name or build."""
