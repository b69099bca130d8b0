"""Graphs and their measures as files: tables, DOT and a page."""
