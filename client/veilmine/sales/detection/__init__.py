"""Finding a table's layout from its first rows, or the question that would settle it.

`detect` takes a `sample` and tries `order_lines`, then `spmf`, then `basket_rows`. `vendor_presets`
knows the exports of shop systems, `id_columns` says which columns identify a basket, and
`lookalikes` stops a table from being read as plain baskets.
"""
