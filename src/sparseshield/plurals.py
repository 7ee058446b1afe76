"""Counts in words, for messages and pages alike."""


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, which must have a regular plural.

    >>> counted(1, "file"), counted(1200, "file")
    ('1 file', '1,200 files')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
