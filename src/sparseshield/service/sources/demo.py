"""The source behind `serve --demo`: the endless generated stream, played as the machine's clock reaches it."""

import time

import polars as pl

from sparseshield.posts.generate.endless import SCENE, World
from sparseshield.service.sources.follower import Follower, SourceBatch, decode_lines
from sparseshield.times import DAY, SECOND, machine_time

_HISTORY = 3 * DAY
_LEAD = 2 * SCENE  # played ahead of the present, so that cascades are already under way
_RECENT = 200 * SECOND  # older posts come without their text, and so are not flagged
_STEP_SECONDS = 1


class Demo:
    """Plays the generated stream. Its cursor is a time, and the stream is the same whenever it is generated."""

    def __init__(self, seed: int) -> None:
        self._world = World(seed)
        self._coming = pl.DataFrame(schema={"time": pl.Int64, "line": pl.Binary})
        self._next_scene = 0
        self._played = 0

    def catch_up(self, follower: Follower) -> None:
        """Fill the time since the cursor with history."""
        now = machine_time()
        self._played = int(follower.cursor or 0)
        self._coming = self._coming.clear()
        self._next_scene = (now - _LEAD) // SCENE * SCENE
        start = max(self._played, now - _HISTORY)
        if start < self._next_scene:
            self._coming = self._world.past(start, self._next_scene)
        self._play(follower, now - _RECENT, text=False)

    def __call__(self, follower: Follower) -> None:
        while True:
            if machine_time() - self._played > _LEAD:  # the machine slept
                self.catch_up(follower)
            self._play(follower, machine_time(), text=True)
            follower.sleep(_STEP_SECONDS)

    def _play(self, follower: Follower, until: int, *, text: bool) -> None:
        while self._next_scene <= until:
            self._coming = pl.concat([self._coming, self._world.scene(self._next_scene)]).sort("time")
            self._next_scene += SCENE
        if until <= self._played:
            return
        due = self._coming.filter(pl.col.time > self._played, pl.col.time <= until)
        events, log = decode_lines(due["line"].to_list(), text=text)
        follower.submit(SourceBatch(events, log.event_count, cursor=str(until), as_of=time.time(), generated=True))
        self._played = until
        self._coming = self._coming.filter(pl.col.time > until)
