"""The `veilmine` command, a thin layer over the public functions.

Start at `main`. Each command is a module with a `SUMMARY`, `add_options` and `run`. They share
their flags through `options`, and print through `display`, `messages` and `progress`.

Every command's module is loaded to build the parser, so each imports heavy libraries only in `run`.
"""
