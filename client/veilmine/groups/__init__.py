"""Several shops mining together, through sums of masked vectors that a provider adds.

These do no I/O, and are read in this order: `keys`, `secure_sum`, `sketches`, `terms`, `periods`
and `pooling`. `records` keeps a member's files, `session` talks to the provider, `products` matches
a shop's own names to the group's, and `run` joins it all into a `result`.
"""
