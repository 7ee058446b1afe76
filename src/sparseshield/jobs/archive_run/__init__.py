"""`run` and `demo`: from an archive to decisions and a report."""
