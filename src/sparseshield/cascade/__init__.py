"""Independent Cascade simulation."""
