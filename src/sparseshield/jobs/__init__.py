"""Work on files, each with its result and its page."""
