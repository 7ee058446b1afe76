"""Posts and interactions, from archives of any supported format."""
