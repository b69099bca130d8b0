"""The hiding methods, which choose the purchases to edit.

`registry` lists them, `inputs` is what each is given, and `sanitise` runs one to the end.

- `to_chance` has `split` and `remove`, the defaults. It uses `thinning`, then `rebalancing`.
- `best/` hides at given thresholds at the least cost.
- `published` has the methods of the papers.

To add a method, write an `EditPass` like `published.minfia`, and give it a line in `registry`.
For one that hides links, subclass `to_chance.LinkThinning` and name that in `link_thinning=`.
"""
