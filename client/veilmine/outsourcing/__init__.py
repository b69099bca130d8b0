"""The client's half of the exchange with a provider."""
