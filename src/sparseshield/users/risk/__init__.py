"""Models of which users are harmful: judging them, and ranking users with them."""
