"""Choosing the users to shield."""
