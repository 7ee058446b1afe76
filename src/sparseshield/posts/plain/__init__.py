"""Posts and interactions in no platform's format: tables, and plain JSON objects."""
