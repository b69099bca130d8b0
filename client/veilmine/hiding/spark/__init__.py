"""PFSR: the method `fsr` on the owner's own Spark, for sales that no one machine holds.

`pipeline` has the steps. `loading` turns files into baskets on the executors, and `sales` counts,
edits and shuffles them there.
"""
