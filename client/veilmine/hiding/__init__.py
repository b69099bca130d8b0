"""Step 7 of the exchange: pick the secrets and sanitise the sales file, all locally."""
