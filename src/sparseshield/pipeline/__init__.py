"""Posts in, decisions out."""
