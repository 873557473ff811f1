"""One module a format of genotypes."""
