"""Service conversations: mining them from logs, and what one call reveals about another."""
