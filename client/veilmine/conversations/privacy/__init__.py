"""Privacy policies and requirements, and their matching (PCM)."""
