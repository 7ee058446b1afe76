"""The chance that a post crosses an edge."""
