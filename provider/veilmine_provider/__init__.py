"""The mining service. Operators use it through the `veilmine-provider` command."""
