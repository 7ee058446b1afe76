"""Telling the platform of demotions and their ends, by a signed webhook, at least once."""

import hmac
from typing import Any

import httpx
import msgspec

from sparseshield.engine.case import Case
from sparseshield.ledger import statements
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.ledger.notices import Notice, Notices
from sparseshield.ledger.restrictions import Restriction, Restrictions
from sparseshield.service.health import Health
from sparseshield.service.sources.credentials import read_credential
from sparseshield.service.sources.settings import NoticeSettings
from sparseshield.times import HOUR, SECOND, Clock, to_text

SIGNATURE = "X-Sparseshield-Signature"
_PART = "notices"  # in the health
_TIMEOUT_SECONDS = 10
_FIRST_PAUSE = 2 * SECOND
_LONGEST_PAUSE = HOUR


class Notifier:
    """Sends the notices that wait in the ledger. Raises `InputError` at once if the secret cannot be read."""

    def __init__(self, settings: NoticeSettings, clock: Clock, health: Health) -> None:
        self._settings = settings
        self._clock = clock
        self._health = health
        self._secret()
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS, transport=httpx.HTTPTransport())  # which asks no proxy

    def step(self, database: Database) -> bool:
        """Send the next notice, and return whether one was delivered. A failure holds up only its own post's."""
        db = database.reader
        notice = Notices(db).next_due(self._clock())
        if not notice:
            if _PART in self._health.problems and not Notices(db).has_failures():
                self._health.resolve(_PART)
            return False
        case = Cases(db).get(notice.decision)
        restrictions = Restrictions(db).find("number = ?", notice.restriction)
        if not (case and case.post_id and restrictions):  # it has just been erased, with its notices
            return False
        failure = self._send(_body(notice, restrictions[0], case, self._clock()))
        with database.writing() as writer:
            if failure:
                pause = min(_FIRST_PAUSE << notice.failure_count, _LONGEST_PAUSE)
                Notices(writer).put_off(notice, self._clock() + pause)
            else:
                Notices(writer).remove(notice)
        if failure:
            self._health.report(_PART, f"{failure}; they are kept, and sent again")
        return not failure

    def close(self) -> None:
        self._client.close()

    def _send(self, content: dict[str, Any]) -> str | None:
        """Post a signed notice. Return why that failed, or None if the platform took it."""
        body = msgspec.json.encode(content)
        signature = hmac.digest(self._secret(), body, "sha256").hex()
        headers = {"Content-Type": "application/json", "User-Agent": "sparseshield", SIGNATURE: f"sha256={signature}"}
        try:
            with self._client.stream("POST", self._settings.url, content=body, headers=headers) as answer:
                return None if answer.is_success else f"the platform answers HTTP {answer.status_code}"
        except httpx.HTTPError as error:
            return f"the platform cannot be reached ({type(error).__name__})"

    def _secret(self) -> bytes:
        return read_credential("secret", _PART, self._settings.secret_env, self._settings.secret_file).encode()


def _body(notice: Notice, restriction: Restriction, case: Case, now: int) -> dict[str, Any]:
    times = {"time": notice.time, "sent_at": now, "started_at": restriction.started_at, "ends_at": restriction.ends_at}
    return {
        "id": notice.id,
        "type": notice.kind,
        "cause": notice.cause,
        "decision": case.id,
        "post_id": case.post_id,
        "author": case.author or None,
        "puid": restriction.puid,
        "origin": restriction.origin,
        "automated": not restriction.by_moderator,
        "everyone": restriction.feed_count is None,
        "facts": statements.facts(restriction),
        **{name: to_text(time, whole_seconds=True) for name, time in times.items()},
    }
