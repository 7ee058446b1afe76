"""A Bluesky feed: recent posts that a rule chooses, with each viewer's demoted posts last."""
