"""The client's side of the protocol. docs/protocol.md numbers its steps, and has a reading list.

`exchange` runs a job from end to end, so begin there. `symbols`, `verification`, `lattice` and
`blind` decide what is sent and what is believed, and do no I/O. `sealed_job` carries rounds over a
`channel`, which `tls_guard` holds to TLS 1.3. `consent` and `embedded` say which provider it is.
`audit` shows what `symbols` would give away.
"""
