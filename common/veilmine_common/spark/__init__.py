"""Spark for either party. Importing a module here loads no pyspark and starts no JVM.

The provider mines on it, and the client hides rules on it. `master` says where Spark runs,
`session` starts a secured driver, and `watching` runs jobs on that. `spool` brings data to the
executors, and `plan` is the distributed miner.
"""
