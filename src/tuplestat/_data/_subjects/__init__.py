"""What is known of each subject, beside the factors and the response.

A subject's *key* is a family and an ID, or an ID alone. A pandas index has *labels*, unless it just
numbers the rows from 0.

    _identity     keys, and values that come with an index of their own
    _roster       who takes part, and in which stratum and group
    _adjustment   covariates, as a matrix of numbers
"""
