"""All that a provider keeps: tenants, rounds, their sealed files and the keys.

`state` opens the directories, and `store` holds the open parts for a server. Those are `tenants`,
`ledger` and `groups`, which lie in the `database`; the sealed files in `blobs`; and the `keyring`.
What expires does so by the `clock`. `backups` saves and restores a state, and `latest` keeps an
older copy from undoing a revocation.
"""
