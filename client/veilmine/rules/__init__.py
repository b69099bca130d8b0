"""Mined itemsets and rules, their measures and their files."""
