"""A detector that is a URL."""

import logging
import math
import os
from collections.abc import Sequence

import httpx
import numpy as np
import polars as pl

from sparseshield.detect.detector import DEFAULT_THRESHOLD, Detector, check_thresholds, readable_rows
from sparseshield.detect.remote.chat import HATE_POLICY, Chat
from sparseshield.detect.remote.endpoint import Endpoint, NoAnswerError, PostScores, RefusedError
from sparseshield.detect.remote.moderation import HATE_CATEGORIES, ModerationApi
from sparseshield.detect.scores import Floats, Scores, leave_pending
from sparseshield.detect.text.windows import overlapping_windows
from sparseshield.errors import InputError, whole_number
from sparseshield.parallel import parallel_map

MAX_CHARACTERS = 200_000  # a longer post is not sent, and stays suspected
_PART_LENGTH = 6000  # characters, which fit the context of a small model
_PART_OVERLAP = 300
_MAX_RETRIES = 10
_MAX_CONNECTIONS = 64
_UNANSWERED = PostScores(math.nan, math.nan)


class RemoteDetector(Detector):
    """A detector behind a URL that speaks OpenAI's moderation shape or its chat shape.

    The moderation shape costs a request for every 32 posts, and the chat shape one for each post. A post that gets no
    answer is unscored, suspected and pending.

    Args:
        url: The whole address. One that ends in `/chat/completions` is asked in the chat shape, and any other in the
            moderation shape.
        model: The name of the model, which is sent with each request.
        policy: For the chat shape, the written policy to apply. By default it is one against hate.
        categories: For the moderation shape, those whose highest score is the `hate` score. By default they are `hate`
            and `hate/threatening`.
        key_variable: The environment variable that holds the bearer key.
        timeout: The seconds that a request may take.
        retries: How many more times a failed request is tried, from 0 to 10.
        connections: The most requests at once, from 1 to 64.
        threshold: The lowest `hate` score that flags a post.
        review_threshold: The lowest `hate` score that sends a post to review.

    Examples:
        >>> detector = RemoteDetector("http://127.0.0.1:8080/v1/moderations", timeout=5)
        >>> detector.score(["Good morning"]).flagged.tolist()  # doctest: +SKIP
        [False]
    """

    batch_size = 256

    def __init__(
        self,
        url: str,
        *,
        model: str | None = None,
        policy: str | None = None,
        categories: Sequence[str] | None = None,
        key_variable: str | None = None,
        timeout: float = 10.0,
        retries: int = 2,
        connections: int = 4,
        threshold: float = DEFAULT_THRESHOLD,
        review_threshold: float | None = None,
    ) -> None:
        address = _checked_address(url)
        check_thresholds(threshold, review_threshold)
        if not 0 < timeout < math.inf:
            raise InputError(f"the timeout must be above 0 seconds, not {timeout}")
        if not 0 <= whole_number(retries, "retries") <= _MAX_RETRIES:
            raise InputError(f"retries must be from 0 to {_MAX_RETRIES}, not {retries}")
        if not 1 <= whole_number(connections, "connections") <= _MAX_CONNECTIONS:
            raise InputError(f"connections must be from 1 to {_MAX_CONNECTIONS}, not {connections}")
        name = str(address.copy_with(userinfo=b"", query=None, fragment=None))  # names are stored and shown
        super().__init__(name, threshold, review_threshold=review_threshold)
        self._shape = _shape(address, policy, categories)
        self._model = {} if model is None else {"model": model}
        self._connections = int(connections)
        self._endpoint = Endpoint(url, _key(key_variable), timeout, int(retries))

    @property
    def is_slow(self) -> bool:
        return True

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        scores = super()._opinion(texts, languages, threads, wait=wait) if wait else Scores.blank(len(texts))
        rows = readable_rows(texts)
        leave_pending(scores, rows[scores.unscored[rows]])
        return scores

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        owned = [(row, part) for row, text in enumerate(texts) for part in _parts(text)]
        parts = list(dict.fromkeys(part for _, part in owned))
        size = self._shape.texts_at_once
        causes: list[str] = []
        batches = [parts[first : first + size] for first in range(0, len(parts), size)]
        answers = parallel_map(lambda batch: self._ask(batch, causes), batches, self._connections)
        by_part = dict(zip(parts, (pair for batch in answers for pair in batch), strict=True))

        found = np.full((len(texts), 2), np.nan)
        has_gap = np.zeros(len(texts), np.bool_)
        for row, part in owned:
            found[row] = np.fmax(found[row], by_part[part])
            has_gap[row] |= math.isnan(by_part[part].hate)
        found[has_gap & (found[:, 0] < self.threshold)] = np.nan  # the part without an answer may be the hateful one
        count = np.isnan(found[:, 0]).sum()
        if count:
            cause = causes[0] if causes else f"posts of over {MAX_CHARACTERS:,} characters are not sent"
            logging.getLogger(__name__).warning("%s: %s; posts left suspected: %d", self.name, cause, count)
        return found

    def _ask(self, texts: list[str], causes: list[str]) -> list[PostScores]:
        """Send one request. Why a text got no answer is appended to `causes`."""
        try:
            return self._shape.scores(self._endpoint.post(self._model | self._shape.request(texts)), len(texts))
        except NoAnswerError as error:
            if isinstance(error, RefusedError) and len(texts) > 1:  # one post must not cost its whole batch
                return [pair for text in texts for pair in self._ask([text], causes)]
            causes.append(str(error))
            return [_UNANSWERED] * len(texts)


def _parts(text: str) -> list[str]:
    if len(text) > MAX_CHARACTERS:
        return []
    return overlapping_windows(text, _PART_LENGTH, _PART_OVERLAP)


def _checked_address(url: str) -> httpx.URL:
    example = "such as http://127.0.0.1:8080/v1/moderations or http://127.0.0.1:8080/v1/chat/completions"
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InputError(f"the detector's URL is not valid; give one {example}") from error
    is_whole = address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16
    if not is_whole or address.path.rstrip("/") in ("", "/v1"):
        raise InputError(f"give the detector's whole URL, {example}")
    return address


def _shape(address: httpx.URL, policy: str | None, categories: Sequence[str] | None) -> Chat | ModerationApi:
    if address.path.rstrip("/").endswith("/chat/completions"):
        if categories is not None:
            raise InputError("categories are for a moderation URL; give a chat URL a policy")
        if policy is not None and not policy.strip():
            raise InputError("the policy is empty; write one, or leave it out for the policy against hate")
        return Chat(policy or HATE_POLICY)
    if policy is not None:
        raise InputError("a policy needs a URL that ends in /chat/completions")
    if isinstance(categories, str):
        return ModerationApi((categories,))
    return ModerationApi(tuple(categories or HATE_CATEGORIES))


def _key(variable: str | None) -> str | None:
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        # The name is not repeated, since it may be the key itself, put there by mistake.
        raise InputError("key_variable must name an environment variable that holds the endpoint's key")
    return key
