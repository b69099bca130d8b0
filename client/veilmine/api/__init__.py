"""The public functions, and the results that can save themselves as files and pages."""
