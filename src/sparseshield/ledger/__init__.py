"""What the live service heard and decided, in one SQLite file."""
