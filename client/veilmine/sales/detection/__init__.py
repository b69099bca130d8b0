"""Finding a table's layout from its first rows."""
