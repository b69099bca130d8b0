"""The `veilmine` command. Its modules import heavy libraries only when they run."""
