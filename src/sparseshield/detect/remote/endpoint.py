"""Requests to one URL, with a deadline, retries, and a rest after it has failed several times in a row."""

import logging
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import httpx

_LONGEST_ANSWER = 4_000_000  # bytes
_FIRST_PAUSE = 0.25  # seconds before a retry; it doubles each time
_LONGEST_PAUSE = 5.0
_FAILURES_BEFORE_REST = 3
_REST_SECONDS = 10.0
_ABOUT_THE_POSTS = (400, 413, 422)  # statuses that another post might not get
_WORTH_RETRYING = (408, 429)


class PostScores(NamedTuple):
    """What an endpoint answered for one text."""

    hate: float
    offensive: float


class NoAnswerError(Exception):
    """The endpoint gave no usable answer. The message never holds a post's text."""


class RefusedError(NoAnswerError):
    """The endpoint works, but will not take these posts."""


class _TransientError(NoAnswerError):
    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause


@dataclass(eq=False)
class Endpoint:
    """A URL to post to. Threads may share it: a race over the count of failures costs one more request at worst."""

    url: str
    key: str | None
    timeout: float
    retries: int

    def __post_init__(self) -> None:
        self._failure_count = 0
        self._resting_until = 0.0
        self._last_cause = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return Endpoint, (self.url, self.key, self.timeout, self.retries)

    def post(self, body: dict[str, Any]) -> bytes:
        if time.monotonic() < self._resting_until:
            raise NoAnswerError(self._last_cause)
        try:
            answer = self._with_retries(body)
        except RefusedError:
            raise
        except NoAnswerError as error:
            self._last_cause = str(error)
            self._failure_count += 1
            if self._failure_count >= _FAILURES_BEFORE_REST:
                self._resting_until = time.monotonic() + _REST_SECONDS
            raise
        self._failure_count = 0
        return answer

    @cached_property
    def _client(self) -> httpx.Client:
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each URL, with any key in it
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        # Posts go to the address that was given: not through a proxy from the environment, nor where it redirects.
        return httpx.Client(headers=headers, timeout=self.timeout, transport=httpx.HTTPTransport())

    def _with_retries(self, body: dict[str, Any]) -> bytes:
        for attempt in range(self.retries):
            try:
                return self._once(body)
            except _TransientError as error:
                time.sleep(min(max(error.pause, _FIRST_PAUSE * 2**attempt), _LONGEST_PAUSE))
        return self._once(body)

    def _once(self, body: dict[str, Any]) -> bytes:
        deadline = time.monotonic() + self.timeout
        content = bytearray()
        try:
            with self._client.stream("POST", self.url, json=body) as response:
                _check_status(response)
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _LONGEST_ANSWER:
                        raise NoAnswerError(f"its answer is over {_LONGEST_ANSWER:,} bytes")
                    if time.monotonic() > deadline:  # the client's timeout starts anew with each chunk
                        raise httpx.ReadTimeout("past the deadline")
        except httpx.TimeoutException as error:
            raise _TransientError(f"it did not answer within {self.timeout:g} s") from error
        except httpx.HTTPError as error:
            raise _TransientError(f"it cannot be reached ({type(error).__name__})") from error
        return bytes(content)


def _check_status(response: httpx.Response) -> None:
    if response.is_success:
        return
    cause = f"it answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    if response.status_code in _ABOUT_THE_POSTS:
        raise RefusedError(cause)
    if response.is_server_error or response.status_code in _WORTH_RETRYING:
        asked = response.headers.get("Retry-After", "")
        raise _TransientError(cause, float(asked) if asked.isdecimal() else 0)
    raise NoAnswerError(cause)
