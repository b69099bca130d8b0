"""Anonymising a table of people, and measuring how anonymous a table is."""
