"""Workbooks, Parquet, ARFF, JSON Lines and frames. Each becomes CSV text, so one reader serves."""
