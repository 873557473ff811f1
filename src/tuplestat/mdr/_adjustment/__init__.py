"""Covariates, and the principal components that stand for ancestry."""
