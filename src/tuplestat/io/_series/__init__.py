"""From a file to the columns of a series.

The *head* of a text is its first lines, which show the *layout*: the separator, the names, and the
line on which the rows start. pandas then parses the rows. A line that is neither the header nor a
row is *skipped*, and reported.

_layout: finds the layout.
_rows: the cells of the rows, and the lines that were skipped.
_values: from cells to numbers.
"""
