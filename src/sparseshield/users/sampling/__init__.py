"""Sampling a network by a random walk."""
