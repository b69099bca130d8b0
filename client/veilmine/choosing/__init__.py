"""Thresholds for an owner who gave none. They are chosen here, before any provider is asked."""
