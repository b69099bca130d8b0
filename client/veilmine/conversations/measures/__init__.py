"""What one call reveals about another."""
