"""From what users pass to a series.

A *series* is finite columns of floats whose rows are in time order. It may hold several *chains*,
independent runs of one process. Users may interleave their rows; a `Series` gathers each chain, and
remembers the order of the input. A *ranking* is the order of one column with its ties, sorted once
and shared by all that need it. A series *drifts* if its level moves too slowly for its length.

_series: defines `Series`, and makes one of what users pass.
_columns: named columns of floats, from arrays, frames and MCMC output.
_index: matches pandas objects by their indexes.
_times: time order, and the rows some steps apart. A *gap* is a missing value or an absent date.
_seasons: each row's *season*, its place in a cycle, and ranks within seasons.
_input: checks and orders the rows, forms pairs, and then closes the gaps.
_transform: differences, log returns and lagged pairs, within chains.
_ranking: rankings, on the compiled sorts and scans of _order.
_memory: the one estimate of memory, on the compiled _scales.
_cosines: the null model of a trend or a change.
_drift: refuses a series that drifts or has seasons, and chains that disagree.
_types: names for arrays.
"""
