"""The part of the protocol that both parties run. docs/protocol.md numbers its steps.

Read `invite`, `keys`, `envelope` and `codecs`, in that order: they do no I/O. `limits` bounds what
either party takes from the other, and `transport` has the settings of gRPC.
"""
