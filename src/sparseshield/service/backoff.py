"""The pauses between attempts at something that keeps failing."""

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30.0


class Backoff:
    """Each pause is twice as long as the one before, up to a limit.

    >>> backoff = Backoff()
    >>> [backoff.next_pause() for _ in range(8)]
    [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0]
    """

    def __init__(self) -> None:
        self._seconds = FIRST_PAUSE_SECONDS

    def next_pause(self) -> float:
        seconds = self._seconds
        self._seconds = min(2 * seconds, LONGEST_PAUSE_SECONDS)
        return seconds

    def reset(self) -> None:
        self._seconds = FIRST_PAUSE_SECONDS
