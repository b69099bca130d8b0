"""Reading access logs, tables of calls and traces into one cleaned list of calls."""
