"""Running accepted rounds, fairly and within limits."""
