"""The default method: a search by prices for the removals that do the least damage."""
