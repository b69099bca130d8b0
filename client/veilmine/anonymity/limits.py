"""Every bound on a table, and on the work spent measuring one."""

MAX_ROWS = 5_000_000
# Choosing a cut takes time in the square of this.
MAX_QUASI_IDENTIFIERS = 64
MAX_HIERARCHY_BYTES = 2**26
MAX_HIERARCHY_LEVELS = 32
LONGEST_POSTCODE = 16
# In characters. A longer set of categories would not fit a spreadsheet's cell, and becomes `*`.
LONGEST_SET = 30_000
MAX_SHARED_VALUES = 100
MAX_CLUSTERS = 100
MAX_NOISE = 100

# Past these, a figure comes from a sample. No guarantee rests on one.
CLUSTERED_ROWS = 50_000
ATTACKED_PEOPLE = 50_000
# One bit for each class and attacked person.
ATTACK_BITS = 2**31
LISTED_COMBINATIONS = 4_000_000
SAMPLED_COMBINATIONS = 4_000
# Past this, the report's curve comes from the cuts alone.
FULLY_CHARTED_ROWS = 100_000
