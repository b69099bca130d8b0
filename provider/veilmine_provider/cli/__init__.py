"""The `veilmine-provider` command: `main` parses it, and `serve` and `commands` carry it out."""
