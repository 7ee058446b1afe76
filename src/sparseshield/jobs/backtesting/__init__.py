"""Replays an archive, and holds each decision against what really happened next."""
