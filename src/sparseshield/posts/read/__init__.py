"""From files and messages to batches."""
