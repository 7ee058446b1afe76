"""Graphs and lists of users in files."""
