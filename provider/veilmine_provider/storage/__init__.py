"""All that a provider keeps: tenants, rounds, their sealed files and the keys."""
