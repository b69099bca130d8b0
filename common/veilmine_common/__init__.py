"""What both the client and the provider use. It is no public interface.

`errors`, `progress`, `ragged` and `patterns` are the types that all other code shares. `protocol`
and `ckks` are what the two parties say to each other, in the messages of `wire`. `miners` and
`spark` find itemsets. `files`, `batch_file`, `machine` and `command_line` deal with the system.
"""
