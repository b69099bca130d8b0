"""Service conversations: mining them from logs, and what one call reveals about another.

Mining, in the order in which the calls flow:

    logs/              files of any kind to one list of calls, with people masked
    windows            calls to windows, with `tie_order` for calls at the same time
    steps              windows to counts of "a led to b", with `noise` to drop what chance explains
    mining             the counts and the provider's frequent pairs to a `graph`

Working with a graph, mined or from `graph_reader`:

    paths              best paths and dominators
    anonymity          k, probabilistic k and giveaways, for every pair of services
    privacy_model      policies and requirements, which `privacy_matching` compares
    selection          the choice among services that do the same job

`arrays`, `limits` and `dot` serve them all. The results that can save a page are in
`veilmine.api.conversations`.
"""
