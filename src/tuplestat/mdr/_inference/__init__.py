"""Inference from count tables."""
