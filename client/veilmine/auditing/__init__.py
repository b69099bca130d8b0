"""Measuring what `symbols` would give away."""
