"""Asking a slow detector about the posts that wait for it, apart from intake."""

import numpy as np

from sparseshield.detect import Detector
from sparseshield.detect.forgiving import Forgiving
from sparseshield.engine.case import Answer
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
    """The ledger is its queue, so a restart loses nothing. New posts go before those that got no answer."""

    def __init__(
        self, database: Database, driver: Driver, detector: Detector, clock: Clock, health: Health, metrics: Metrics
    ) -> None:
        self._database, self._driver, self._detector = database, driver, detector
        self._clock, self._health, self._metrics = clock, health, metrics
        self._asked = 0  # the revision up to which every post has been asked about
        self._retried = 0  # and asked about again, in this pass
        self._retry_at = 0

    def step(self) -> bool:
        """Returns whether there was anything to ask."""
        db, now = self._database.reader, self._clock()
        cases = views.unanswered(db, self._asked, _POSTS_AT_ONCE, now)
        is_retry = not cases
        if is_retry and now >= self._retry_at:
            cases = views.unanswered(db, self._retried, _POSTS_AT_ONCE, now)
            self._retried = cases[-1].revision if cases else 0
            if not cases:
                self._retry_at = now + _RETRY_PAUSE
        if not cases:
            return False

        texts, languages = [case.text for case in cases], [case.language for case in cases]
        try:
            scores = self._detector.score(texts, languages=languages, threads=1)
        except Exception:
            scores = Forgiving(self._detector).score(texts, languages=languages, threads=1)
        rows = scores.to_polars().with_columns(suspected=scores.suspected).rows()
        answers = [(cases[row], Answer(*rows[row])) for row in np.flatnonzero(~scores.pending).tolist()]
        if answers:
            self._metrics.flagged.inc(self._driver.answer(answers))
            self._health.resolve(ENDPOINT)
        else:
            self._retry_at = self._clock() + _RETRY_PAUSE
            if not is_retry:  # a post that it always refuses is no lasting fault
                self._health.report(ENDPOINT, "it does not answer, so posts stay suspected", _PROBLEM_SECONDS)
        self._asked = max(self._asked, cases[-1].revision)
        return True
