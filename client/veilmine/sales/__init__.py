"""From a table to baskets: finding its layout, cleaning its lines, and merging several files.

Read `reader` first, which runs these steps with the owner's `options`. `detection` finds a file's
`layout`, by the titles in `headers`. `collecting` and `sold_lines` take out its `purchases`, with
the help of `lists`, `basket_ids`, `exclusions` and `money`; `arff` and `frames` are for tables that
have types. `merging` joins the files and settles the `refunds`, and `assembly` builds the
`baskets`, which `categories` can group. `detail_columns` reads their `details`, by which they are
selected and compared, and `non_products` tells postage from products. `preview` shows a file's top.

Another shop system's export goes into detection/vendor_presets.toml, and another language's titles
into column_titles.toml and non_products.toml. None of these needs code.
"""
