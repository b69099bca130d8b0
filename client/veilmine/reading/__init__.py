"""From a sales file to baskets."""
