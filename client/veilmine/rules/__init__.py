"""Mined itemsets and rules, their measures and their files.

Read `rule` for one of each, then `tables` for many, in the order of `ordering`. `evidence` and
`revenue` measure them, `filters` keeps some, `findings` puts them in words, and `recommending`
applies them to a cart. `result` holds all that mining found.

`writing` saves them with their `provenance`, through `frames`, `text_writer` and `pmml`. `reading`
reads them back, and `sifting` picks a few from a large file.
"""
