"""Jobs that run while the owner is away."""
