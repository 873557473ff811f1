"""From text, Excel, Parquet or a frame to named columns, for studies and their phenotypes.

A *cell* is a number that stands for a text, so each distinct text is read once. A file first
becomes `RaggedCells`, which are rows of any lengths. Its *layout* is its separator, its header,
and the titles, comments and totals around the data. Without those, the rows form a `Grid`. A
*sheet* hands out named columns, from a grid or a frame, and does not know what they mean.

    _sheets    `read_sheet`, which goes by the suffix, and the two kinds of sheet
    _layout    finds the layout, and cuts out the grid
    _numbers   decimal commas, and marks between thousands
    _excel     a workbook's cells
"""
