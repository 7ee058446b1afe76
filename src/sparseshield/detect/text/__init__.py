"""From a post as it was written to what a model reads."""
