"""Other people's models: reading them, feeding them, and judging them piece by piece."""
