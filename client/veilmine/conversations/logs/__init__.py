"""Reading access logs, tables and traces into one list of calls, with people masked.

reader                    the entry: tells each file's kind, and runs the steps below
access, tables, traces    one reader for each kind, over `opening` and `times`
records                   what those collect, and the calls that come of it
assembly                  records to calls, with `spans` for parents and links
naming                    names for services, less what is plainly an identifier
rare_names                masks what too few clients share, unless `vocabulary` knows it
"""
