"""Small invented histories, written as Jetstream events."""

import json
from datetime import UTC, datetime
from itertools import count

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400


def bad_word(texts):
    """A detector."""
    return [float("BADWORD" in text) for text in texts]


def did(name):
    return f"did:example:{name}"


def names(users):
    return sorted(user.removeprefix("did:example:") for user in users)


class Story:
    """Times are seconds from the start. Each act returns the address of its record."""

    def __init__(self):
        self.events, self._keys = [], count()

    def post(self, user, time, text="hello", **record):
        return self._create(user, time, "post", {"text": text, **record})

    def quote(self, user, time, post):
        return self.post(user, time, embed={"$type": "app.bsky.embed.record", "record": {"uri": post}})

    def reply(self, user, time, post):
        return self.post(user, time, reply={"parent": {"uri": post}, "root": {"uri": post}})

    def repost(self, user, time, post, via=None):
        return self._create(user, time, "repost", {"subject": {"uri": post}} | ({"via": {"uri": via}} if via else {}))

    def like(self, user, time, post):
        return self._create(user, time, "like", {"subject": {"uri": post}})

    def delete(self, time, address):
        user, collection, key = address.removeprefix("at://").split("/")
        self._commit(user, time, {"operation": "delete", "collection": collection, "rkey": key})

    def erase(self, user, time):
        account = {"did": did(user), "active": False, "status": "deleted"}
        self.events.append({"did": did(user), "time_us": (START + time) * 10**6, "kind": "account", "account": account})

    def habit(self, author, readers, posts=3, start=0):
        """The readers repost each of the author's hourly posts."""
        for number in range(posts):
            post = self.post(author, start + number * HOUR)
            for reader in readers:
                self.repost(reader, start + number * HOUR + 30 * MINUTE, post)

    def write(self, folder, name="story.jsonl"):
        events = sorted(self.events, key=lambda event: event["time_us"])
        (folder / name).write_text("".join(json.dumps(event) + "\n" for event in events))
        return folder / name

    def _create(self, user, time, kind, record):
        collection, key = f"app.bsky.feed.{kind}", f"k{next(self._keys):06}"
        record = {"$type": collection, "createdAt": datetime.fromtimestamp(START + time, UTC).isoformat()} | record
        self._commit(did(user), time, {"operation": "create", "collection": collection, "rkey": key, "record": record})
        return f"at://{did(user)}/{collection}/{key}"

    def _commit(self, user, time, commit):
        self.events.append({"did": user, "time_us": round((START + time) * 1e6), "kind": "commit", "commit": commit})
