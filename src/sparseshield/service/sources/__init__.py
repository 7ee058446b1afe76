"""Where events come from: a file for each kind of source, and one follower for what they share."""
