"""The `spark` engine. It reads a request as a stream, and never holds all of it.

`driver` keeps a worker's driver. `symbols` mines on it, with `veilmine_common.spark.plan` or with
`mllib`, and `blind` multiplies ciphertexts on it.
"""
