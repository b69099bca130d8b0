"""The bounds on logs, graphs and policies. docs/conversations.md lists those that users meet."""

MAX_CALLS = 50_000_000
# After gzip is undone. Lines that are left out count too, so that a small bomb ends.
MAX_LOG_CHARACTERS = 16 * 2**30
MAX_LINE_CHARACTERS = 2**20
# Of what is parsed whole: a JSON document, or one trace in a document's long list of them.
MAX_JSON_CHARACTERS = 2**29
MAX_SERVICES = 500_000
MAX_NAME_CHARACTERS = 200
# What follows a link is repeated in each trace that leads to it, which could take quadratic time.
MAX_LINKED_STEPS = 1_000_000
LINKED_STEPS_PER_SPAN = 20

# A client that never pauses would be one endless window, with every pair of services in it.
MAX_WINDOW_CALLS = 200
# How many calls back a call's predecessor is looked for.
LOOK_BACK = 16
# No order is worked out among more calls than this at one time.
MAX_ORDERED_TIE = 16
# Of more calls than this at one time, in no known order, none is said to lead to the next.
MAX_TIED_SOURCES = 8

# The table of all pairs takes memory in the square of this.
MAX_PAIRED_SERVICES = 5000
MAX_GRAPH_BYTES = 2**28
MAX_POLICY_BYTES = 2**24

MAX_DRAWN_EDGES = 40
MAX_REPORTED_ROWS = 20_000
