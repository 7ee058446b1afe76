"""The influence graph."""
