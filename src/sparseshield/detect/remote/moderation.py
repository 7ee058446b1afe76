"""OpenAI's moderation shape: several texts a request, and a score for each category of each."""

from dataclasses import dataclass
from typing import Any

import msgspec

from sparseshield.detect.remote.endpoint import NoAnswerError, PostScores

HATE_CATEGORIES = ("hate", "hate/threatening")
_OFFENCE_CATEGORIES = ("harassment", "harassment/threatening")


class _Result(msgspec.Struct):
    category_scores: dict[str, float | None] | None = None
    categories: dict[str, bool | None] | None = None


class _Answer(msgspec.Struct):
    results: list[_Result]


@dataclass(frozen=True)
class ModerationApi:
    categories: tuple[str, ...]  # the highest of these is the score for hate

    texts_at_once = 32

    def request(self, texts: list[str]) -> dict[str, Any]:
        return {"input": texts}

    def scores(self, content: bytes, count: int) -> list[PostScores]:
        try:
            results = msgspec.json.decode(content, type=_Answer).results
        except msgspec.MsgspecError as error:
            raise NoAnswerError("its answer is not in OpenAI's moderation shape") from error
        if len(results) != count:
            raise NoAnswerError(f"it gave {len(results)} results for {count} texts")
        return [self._post_scores(result) for result in results]

    def _post_scores(self, result: _Result) -> PostScores:
        given = result.category_scores or result.categories or {}
        known = {name: float(score) for name, score in given.items() if score is not None}
        hate = [known[name] for name in self.categories if name in known]
        if not hate:
            raise NoAnswerError(f"its answer has no score for {' or '.join(self.categories)}")
        offence = hate + [known[name] for name in _OFFENCE_CATEGORIES if name in known]
        if not all(0 <= score <= 1 for score in offence):
            raise NoAnswerError("its scores are not between 0 and 1")
        return PostScores(max(hate), max(offence))
