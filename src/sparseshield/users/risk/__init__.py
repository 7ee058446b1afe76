"""Models of which users are harmful: cross-validating them, and ranking users with them."""
