"""Asking a slow detector about the posts that wait for it, apart from intake."""

import numpy as np

from sparseshield.detect import Detector
from sparseshield.detect.fault_tolerant import FaultTolerantDetector
from sparseshield.engine.case import Answer, Case
from sparseshield.ledger import views
from sparseshield.ledger.database import Database
from sparseshield.service.driver import Driver
from sparseshield.service.health import Health
from sparseshield.service.metrics import Metrics
from sparseshield.times import MINUTE, Clock

ENDPOINT = "endpoint"  # its part in the health
_POSTS_AT_ONCE = 32
_RETRY_PAUSE = MINUTE // 2
_PROBLEM_SECONDS = 300


class Rereader:
    """Asks about the unanswered posts in the ledger, so a restart loses none. New posts go before retries."""

    def __init__(
        self, database: Database, driver: Driver, detector: Detector, clock: Clock, health: Health, metrics: Metrics
    ) -> None:
        self._database = database
        self._driver = driver
        self._detector = detector
        self._clock = clock
        self._health = health
        self._metrics = metrics
        self._asked = 0  # the revision up to which every post has been asked about
        self._retried = 0  # and asked about again, in this pass
        self._retry_at = 0

    def step(self) -> bool:
        """Ask about the next few posts, and return whether there were any."""
        new_cases = views.unanswered(self._database.reader, self._asked, _POSTS_AT_ONCE, self._clock())
        cases = new_cases or self._due_for_retry()
        if not cases:
            return False
        if answers := self._ask(cases):
            self._metrics.flagged.inc(self._driver.answer(answers))
            self._health.resolve(ENDPOINT)
        else:
            self._retry_at = self._clock() + _RETRY_PAUSE
            if new_cases:  # a post that it always refuses is no lasting fault
                self._health.report(ENDPOINT, "it does not answer, so posts stay suspected", _PROBLEM_SECONDS)
        self._asked = max(self._asked, cases[-1].revision)
        return True

    def _due_for_retry(self) -> list[Case]:
        """Return the next posts of a pass over all that got no answer. Passes have a pause between them."""
        now = self._clock()
        if now < self._retry_at:
            return []
        cases = views.unanswered(self._database.reader, self._retried, _POSTS_AT_ONCE, now)
        if cases:
            self._retried = cases[-1].revision
        else:
            self._retried = 0
            self._retry_at = now + _RETRY_PAUSE
        return cases

    def _ask(self, cases: list[Case]) -> list[tuple[Case, Answer]]:
        """Return the cases that got an answer, each with it."""
        texts = [case.text for case in cases]
        languages = [case.language for case in cases]
        try:
            scores = self._detector.score(texts, languages=languages, threads=1)
        except Exception:
            scores = FaultTolerantDetector(self._detector).score(texts, languages=languages, threads=1)
        rows = scores.to_polars().with_columns(suspected=scores.suspected).rows()
        return [(cases[row], Answer(*rows[row])) for row in np.flatnonzero(~scores.pending).tolist()]
