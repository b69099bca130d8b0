"""Files and frames as tables, and tables as files. Nothing here knows what a sale is."""
