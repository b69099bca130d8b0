"""Counting on ciphertext: what both parties must agree on. docs/blind.md derives it."""
