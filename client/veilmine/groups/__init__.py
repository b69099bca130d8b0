"""Several shops mining together, through sums of masked vectors that a provider adds.

These do no I/O, and are read in this order: `keys`, `secure_sum`, `sketches`, `sellers`, `terms`,
`overlap`, `periods` and `pooling`. `records` keeps a member's files, `session` talks to the
provider, `products` matches a shop's own names to the group's, and `run` gives the `result`.
"""
