"""Choosing users to annotate, and turning votes into labels."""
