"""Features of users, from their latest posts."""
