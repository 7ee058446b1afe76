"""Working out what a plain event that says `deleted` deletes, and when."""

from sparseshield.posts.plain.columns import KIND_OF_NAME
from sparseshield.posts.plain.object_dates import is_whole_day, usual_date
from sparseshield.posts.plain.object_keys import Event, Spelling, first_key
from sparseshield.posts.plain.object_values import as_id
from sparseshield.tables import plain_name

DELETION_KINDS = {"delete", "deleted"}
_ACCOUNT_KINDS = {"account", "user"}
# A reply, quote or mention is a part of its post, and is deleted as one.
_DELETED_KINDS = {"post": "post", "topic": "post"} | {
    name: kind if kind in ("repost", "like") else "post" for name, kind in KIND_OF_NAME.items()
}


class Deletion:
    """A deletion, which is either a short notice or the whole row of what was deleted.

    `kinds` holds the values of all its keys that may give a kind, such as `type` and `action`.
    """

    def __init__(self, event: Event, spelling: Spelling, kinds: set[str]) -> None:
        self._event = event
        self._spelling = spelling
        self._kinds = kinds
        self.has_text = not event.keys().isdisjoint(spelling.texts)
        self._has_link = not event.keys().isdisjoint(spelling.links)
        keys = spelling.keys
        other_keys = list(event.keys() - {*keys["deleted"], *keys["time"], *keys["kind"]})
        self._is_notice = len(other_keys) == 1
        names_only_account = (
            self._is_notice and other_keys[0] in spelling.accounts and kinds <= DELETION_KINDS | _ACCOUNT_KINDS
        )
        self._id_keys = other_keys if names_only_account else self._own_id_keys()
        self.is_of_account = names_only_account or not kinds.isdisjoint(_ACCOUNT_KINDS)

    def id(self) -> str | None:
        """Return the id of the post, repost, like or account, if the event gives one."""
        return self._first_id(self._id_keys)

    def author(self) -> str | None:
        return self._first_id(self._spelling.authors)

    def time(self) -> int | None:
        """Return when it was deleted. The `time` of a whole row is that of its making, so only a notice's counts."""
        keys = self._spelling.keys
        date_keys = keys["deleted"] + keys["time"] if self._is_notice else keys["deleted"]
        for key in date_keys:
            value = self._event.get(key)
            date = None if is_whole_day(value) else usual_date(value)
            if date is not None:
                return date
        return None

    def kind(self) -> str | None:
        """Return `post`, `repost` or `like`, or None if the event does not show which it deletes."""
        if self._spelling.value(self._event, "repost_of") is not None:
            return "repost"
        if names := self._kinds & _DELETED_KINDS.keys():
            return _DELETED_KINDS[min(names)]
        goes_by_post_id = bool(self._id_keys) and plain_name(self._id_keys[0]) == "postid"
        return "post" if self.has_text or self._has_link or goes_by_post_id else None

    def _own_id_keys(self) -> list[str]:
        keys = self._spelling.keys
        is_interaction = not self.has_text and (self._has_link or not self._kinds.isdisjoint(KIND_OF_NAME))
        if is_interaction:  # an undone like's `post_id` is not its own
            return [key for key in keys["id"] if key not in keys["post"]]
        return keys["id"] + keys["post"] if self._kinds & DELETION_KINDS else keys["id"]

    def _first_id(self, keys: list[str]) -> str | None:
        key = first_key(self._event, keys)
        return None if key is None else as_id(self._event[key])
