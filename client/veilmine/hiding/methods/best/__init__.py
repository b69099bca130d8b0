"""The method `best`: a Lagrangian local search for the removals that do the least damage.

`problem` states the goals, `moves` has the kernels that price them and edit baskets, and `search`
drives those.
"""
