"""When and where accepted rounds run.

`scheduler` picks the next round and records how it ends. `runner` opens the request and seals the
reply, and `workers` does that in a process of its own, under limits of time and memory.
"""
