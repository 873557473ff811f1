"""What is known of millions of variants besides their calls, in a few bytes each.

As Python's objects, a variant's name and place would take more memory than 1,000 subjects' calls.

    _names      `Names`, which acts as a tuple of strings
    _variants   `Variants`, which acts as a dict of arrays: chromosome, position and alleles
    _left_out   `LeftOut`, which acts as a dict from names to reasons
"""
