"""Bounds on what one page shows. The page says when it has reached one."""

# Past this many arrows a drawing cannot be read.
MAX_GRAPH_EDGES = 150
# A page of this many rules is about 10 MB.
MAX_PAGE_RULES = 100_000
