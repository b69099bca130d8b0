"""Mined itemsets and rules, their measures and their files.

Read `rule` for one of each, then `tables` for many, in the order of `ordering`. `evidence` and
`revenue` measure them, `filters` keeps some, `findings` puts them in words, and `recommending`
applies them to a cart. `families` is one of the filters, and `ranking` says what comes first.
`result` holds all that mining found.

`recounting` counts given rules in other sales, which it takes from any of their `sources`.
`comparison` tests them slice by slice, and `offers` lists what goes with each product. They need no
provider: `counting` and `native` run their kernels here.

`writing` saves them with their `provenance`, through `frames`, `text_writer` and `pmml`. `reading`
reads them back, and `arrow_reading` picks a few from a large file.
"""
