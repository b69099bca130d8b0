"""From a table to baskets: finding its layout, cleaning its lines, and merging several files."""
