"""Hiding: a copy of the sales that does not give the owner's secrets away. It all runs locally.

Read `pipeline` first, which has the steps in order. The modules that it calls are, by subject:

- What to hide: `secret`, `suggest`, `strongest`, `request`, and `targets` in item numbers.
- The sales: `editable_sales` edits them, `mined_patterns` mines them, and `links` models chance.
- The edits: `methods/`, where a new method goes.
- Later releases: `keys` has every keyed function, `records` the private files, and `history`
  matches these sales with earlier ones.
- The output: `kept_columns` and `shared_file`.
- The check: `assessment` and `recipient`, whose result is in `summary`.

`spark/` runs one method on a cluster. The public functions are in `veilmine.api.hiding`.
"""
