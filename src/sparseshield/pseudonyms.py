"""Keyed pseudonyms. They replace ids where those are read, so that no result, file or order of rows can hold one.

A pseudonym that is read again under its own key stays as it is. So outputs can be fed back, beside raw files too.
"""

import logging
import os
import re
import secrets
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from sparseshield.errors import InputError

if TYPE_CHECKING:
    import polars as pl
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_SHORTEST_KEY = 32  # characters
_LARGEST_KEY_FILE = 4096  # bytes
_DIGEST_BYTES = 10  # among a billion ids, two share a pseudonym once in two million keys
_DIGEST = f"[0-9a-f]{{{2 * _DIGEST_BYTES}}}"
_TAG_DIGITS = 4
_NONCE_BYTES = 12
_REDDIT_KINDS = ("t1_", "t3_")  # they stay, since they show the platform and name nobody
_NOBODY = "[deleted]"  # it stands for many authors
_LINK = "https://removed.invalid"
_IDENTIFYING = re.compile(
    r"""
      (?P<link> https?://\S+ | \bwww\.\S+ )
    | (?P<address> \bat://\S+ | (?<![\w.-]) [\w-]+ (?:\.[\w-]+)* \.[a-z]{2,}/\S+ )
    | (?P<email> (?<![\w.+-]) [\w.+-]+ @ [\w-]+ (?:\.[\w-]+)+ )
    | (?P<mark> (?<![a-z0-9])[@\N{FULLWIDTH COMMERCIAL AT}] ) (?P<handle> \w+ (?:[.@-]\w+)* )
    | (?P<path> (?<![a-z0-9]) (?:u/|user/|r/u\\?_) ) (?P<name> (?:[\w-]|\\_)+ )
    | (?P<did> \bdid:[a-z]+: [\w%-]+ (?:[.:][\w%-]+)* )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MAY_IDENTIFY = r"(?i)[/@\x{ff20}]|www\.|did:"  # a quick test in Polars, which every match of the above passes
_ANY_KEYS_USER = re.compile(f"u(?P<tag>[0-9a-f]{{{_TAG_DIGITS}}})_{_DIGEST}")
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


class Pseudonyms:
    """The pseudonyms of one key. Each starts with the key's `tag`, which shows whether two files can be joined.

    >>> names = Pseudonyms("a key that serves as an example only")
    >>> names.text("ask @ann, or see https://example.org/ann") == f"ask @{names.user('ann')}, or see {_LINK}"
    True
    >>> names.user(names.user("ann")) == names.user("ann") != names.post("ann")
    True
    """

    def __init__(self, key: str) -> None:
        self._key = blake2b(key.encode()).digest()
        self.fingerprint = self._digest("", b"key")
        self._met: list[pl.Series] = []  # hashes of pseudonyms; the first part has no repeats
        self.tag = self.fingerprint[:_TAG_DIGITS]
        self._other_tags: set[str] = set()
        self._post_pattern = re.compile(f"(?:{'|'.join(_REDDIT_KINDS)})?p{self.tag}_{_DIGEST}")

    def user(self, user: str | int) -> str:
        """Return the pseudonym of a user's id. One of this key's own stays as it is."""
        user = str(user)
        if user == _NOBODY:
            return user
        if pseudonym := _ANY_KEYS_USER.fullmatch(user):
            if pseudonym["tag"] == self.tag:
                return user
            self._warn_of_other_key(pseudonym["tag"])
        return f"u{self.tag}_{self._digest(user, b'user')}"

    def post(self, post: str) -> str:
        """Return the pseudonym of a post's id. The real one may hold its author's, and always leads to them."""
        if self._post_pattern.fullmatch(post):
            return post
        kind = post[:3] if post.startswith(_REDDIT_KINDS) else ""
        return f"{kind}p{self.tag}_{self._digest(post, b'post')}"

    def text(self, text: str) -> str:
        """Replace a text's mentions by pseudonyms, and remove its links and addresses, since any may name a user."""
        return _IDENTIFYING.sub(self._replacement, text)

    def users(self, users: "pl.Series") -> "pl.Series":
        return _mapped(users, users, self.user)

    def posts(self, posts: "pl.Series") -> "pl.Series":
        return _mapped(posts, posts, self.post)

    def texts(self, texts: "pl.Series") -> "pl.Series":
        return _mapped(texts, texts.filter(texts.cast(str).str.contains(_MAY_IDENTIFY)), self.text)

    def meet(self, users: "pl.Series") -> None:
        """Remember that these pseudonyms are of real users."""
        self._met.append(users.cast(str).unique().hash())
        if sum(map(len, self._met[1:])) > len(
            self._met[0]
        ):  # merging only when they have doubled keeps the time linear
            self._met = [self._everyone().unique()]

    def has_met(self, users: "pl.Series") -> "pl.Series":
        """Mark the pseudonyms that have been given to `meet`."""
        return users.hash().is_in(self._everyone().implode())

    def _everyone(self) -> "pl.Series":
        import polars as pl

        return pl.concat([pl.Series(dtype=pl.UInt64), *self._met])

    def sealed(self, content: bytes) -> bytes:
        """Encrypt a job's unfinished work, which may hold real ids."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher().encrypt(nonce, content, None)

    def unsealed(self, content: bytes) -> bytes:
        return self._cipher().decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], None)

    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(blake2b(digest_size=32, key=self._key, person=b"seal").digest())

    def _warn_of_other_key(self, tag: str) -> None:
        if tag not in self._other_tags:
            self._other_tags.add(tag)
            logging.getLogger(__name__).warning(
                "ids that start with u%s_ are pseudonyms of another key; they get new ones, which match no real id", tag
            )

    def _replacement(self, found: re.Match[str]) -> str:
        if found["handle"]:
            return found["mark"] + self.user(found["handle"])
        if found["name"]:
            return found["path"] + self.user(found["name"].replace("\\", ""))
        if found["did"]:
            return self.user(found["did"])
        return _LINK if found["link"] else "[address]"

    def _digest(self, text: str, subject: bytes) -> str:
        encoded = text.encode(errors="surrogateescape")
        return blake2b(encoded, digest_size=_DIGEST_BYTES, key=self._key, person=subject).hexdigest()


_in_use: ContextVar[Pseudonyms | None] = ContextVar("pseudonyms", default=None)


@contextmanager
def pseudonymised(key_file: str | os.PathLike[str]) -> Iterator[Pseudonyms]:
    """Replace every id of a user or a post by a keyed pseudonym as it is read, within a `with` block.

    It holds on the calling thread only. Read or make graphs inside the block. It costs a keyed hash for each distinct
    id of each batch that is read.

    Args:
        key_file: The file that holds the secret key. If it does not exist, it is made with a random key, and only its
            owner can read it.

    Yields:
        The key's pseudonyms. Their `user` and `post` methods give the pseudonym of any id.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from sparseshield import Graph
        >>> with TemporaryDirectory() as folder, pseudonymised(f"{folder}/study.key") as names:
        ...     graph = Graph.from_edges([("ann", "bob")])
        >>> names.user("ann") in graph.users, "ann" in graph.users
        (True, False)
    """
    names = Pseudonyms(_read_key(Path(key_file)))
    before = _in_use.set(names)
    try:
        yield names
    finally:
        _in_use.reset(before)


def in_use() -> Pseudonyms | None:
    return _in_use.get()


def is_pseudonym(user: str) -> bool:
    """Tell whether an id is a user's pseudonym under any key."""
    return _ANY_KEYS_USER.fullmatch(user) is not None


def of_user(user: str) -> str:
    """Return a user's pseudonym if pseudonyms are in use, or else the id itself. The next two functions do likewise."""
    return names.user(user) if (names := in_use()) else user


def of_users(users: "pl.Series") -> "pl.Series":
    return names.users(users) if (names := in_use()) else users


def of_post(post: str) -> str:
    return names.post(post) if (names := in_use()) else post


def in_message(message: str) -> str:
    """Hide what a message quotes from a file, which may be an id, if pseudonyms are in use."""
    return _QUOTED.sub("'…'", message) if in_use() else message


def _mapped(cells: "pl.Series", chosen: "pl.Series", change: Callable[[str], str]) -> "pl.Series":
    """Change the cells whose values are among the `chosen`, calling `change` once for each distinct value."""
    old = chosen.cast(str).drop_nulls().unique().to_list()
    return cells.cast(str).replace(old, [change(cell) for cell in old]) if old else cells.cast(str)


def _read_key(path: Path) -> str:
    try:
        if not path.exists():
            _make_key(path)
        with path.open("rb") as file:
            content = file.read(_LARGEST_KEY_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot keep the key for pseudonyms here: {error.strerror}", file=path) from None
    key = unicodedata.normalize("NFC", content.decode("utf-8-sig", errors="surrogateescape").strip())
    if not key.isprintable() or len(key) < _SHORTEST_KEY or len(content) > _LARGEST_KEY_FILE:
        cause = (
            f"a key for pseudonyms is one line of {_SHORTEST_KEY} to {_LARGEST_KEY_FILE:,} printable UTF-8 characters"
        )
        raise InputError(f"{cause}; name a file that does not exist, and a key is made", file=path)
    return key


def _make_key(path: Path) -> None:
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(secrets.token_hex(_SHORTEST_KEY) + "\n")
    logging.getLogger(__name__).warning(
        "%s: made a new key for pseudonyms; keep it secret, and give it to every command whose results you will join",
        path,
    )
