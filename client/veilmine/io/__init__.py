"""Files and frames as tables, and tables as files. Nothing here knows what a sale is.

Start with `table`, which reads any file as columns of text. It goes through `content` (bytes),
`opening` (the format: `text`, `workbook` or `columnar`) and `batches` (rows, in blocks), within
`limits`. `table_writer` and `sheet` go the other way, and `formulas` keeps text from being run.

`column` is the type that holds cells, `grouping` sorts its codes, and `arrow_text` and `blocks`
make it fast. `names`, `numbers`, `dates` and `values` say what a cell means.

A title is always the name of a column, and the header is the row of titles. A heading is a line
above the table, such as "Weekly sales".
"""
