"""What holds of factors that are variants. Nothing here knows the response.

A *dosage* counts one of a SNP's two alleles. A factor is *placed* if it has a chromosome and a
position. Two factors are *linked* if they lie within the *window* of each other or, within the
*reach* of the study's linkage or where one is not placed, if the r² of their dosages is at least
0.2. A set is *nearby* if two of its own factors lie within that reach. A *signal* is a *leader*,
the best of some sets whose factors are linked one to one, with the others as its *proxies*.

    _dosages               from levels to dosages
    _components, _tiles    principal components
    _places                where factors lie, and those in a region
    _linkage               r², and a ranked list cut into signals
"""
