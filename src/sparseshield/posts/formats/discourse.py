"""Discourse: the posts of its API, and the bodies of its webhooks. Private messages and whispers are left out.

A reply names its parent by topic and number, and not by id, so each post gets those as its alias.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import UNSET, Raw, UnsetType

from sparseshield.posts.formats.base import (
    DamagedEventError,
    Format,
    Shape,
    Struct,
    html_to_text,
    microseconds,
)
from sparseshield.posts.rows import Rows

_REGULAR, _BY_A_MODERATOR, _SMALL_ACTION = 1, 2, 3  # a post's types; a whisper has 4
_OPEN_ARCHETYPES = ("regular", "banner")
_QUOTE = re.compile(r'<aside class="quote[^<>]*?data-post="(\d+)"[^<>]*?data-topic="(\d+)"')
_IMAGE = re.compile(r'<img\b(?![^<>]*class="(?:emoji|avatar))[^<>]*?\balt="([^"<>]+)"[^<>]*>')
NOT_BY_USERS = "notices, and posts by Discourse's own or deleted accounts"
MAY_BE_PRIVATE = "posts that were fetched with a login, and do not say whether their topic is private"


class User(Struct):
    id: int | None = None


class Action(Struct):
    can_act: bool | None = None


class Post(Struct):
    id: int
    topic_id: int
    post_number: int
    user_id: int | None
    post_type: int = _REGULAR
    cooked: str | None = None
    cooked_hidden: bool | None = None  # then `cooked` is a notice
    raw: str | None = None
    topic_title: str | None = None
    topic_archetype: str | None = None
    category_id: int | UnsetType | None = UNSET  # a private message has none
    created_at: str | None = None
    updated_at: str | None = None
    deleted_at: str | None = None
    user_deleted: bool | None = None
    reply_to_post_number: int | None = None
    reply_to_user: User | None = None
    # What only someone who is logged in is told:
    yours: bool | None = None
    can_edit: bool | None = None
    actions_summary: list[Action] | None = None


class Stream(Struct):
    posts: list[Raw]


class Topic(Struct):
    post_stream: Stream
    title: str | None = None
    archetype: str | None = None


class Latest(Struct):
    latest_posts: list[Raw]


class Private(Struct):
    private_posts: list[Raw]


class PostHook(Struct):
    post: Post


class Like(Struct):
    post: Post
    user: User


class LikeHook(Struct):
    like: Like


_decode_post = msgspec.json.Decoder(Post, strict=False).decode


def add_post(post: Post, rows: Rows, *, restored_at: int | None = None) -> bool:
    """Add a post, or its withdrawal or deletion. Return whether it is there for all to see."""
    name = str(post.id)
    user = str(post.user_id)
    time = microseconds(post.created_at)
    updated = microseconds(post.updated_at)
    edited = restored_at or (updated if updated != time else None)
    if post.user_id is None or post.user_id < 0 or post.post_type == _SMALL_ACTION:
        rows.ignored[NOT_BY_USERS] += 1
    elif post.post_type not in (_REGULAR, _BY_A_MODERATOR) or _is_message(post):
        rows.make_private(name, user, edited)
    elif post.topic_archetype is None and post.category_id is UNSET and _was_logged_in(post):
        rows.ignored[MAY_BE_PRIVATE] += 1
    elif (post.deleted_at or post.user_deleted) and not restored_at:
        rows.remove(name, None, "post")
    else:
        rows.post(name, user, time, edited, _text(post) if rows.text else None, None)
        if rows.extras.context:
            rows.locate(post.category_id, post.topic_id)
        rows.aliases[name] = _alias(post.topic_id, post.post_number)
        _add_links(post, time, rows)
        return True
    return False


def _is_message(post: Post) -> bool:
    if post.topic_archetype is None:
        return post.category_id is None
    return post.topic_archetype not in _OPEN_ARCHETYPES


def _was_logged_in(post: Post) -> bool:
    return bool(post.yours or post.can_edit or any(action.can_act for action in post.actions_summary or ()))


def _alias(topic: int | str, number: int | str) -> str:
    return f"t/{topic}/{number}"


def _text(post: Post) -> str | None:
    if post.cooked_hidden or (post.cooked is None and post.raw is None):
        return None
    body = post.raw if post.cooked is None else html_to_text(_IMAGE.sub(r" \1 ", post.cooked))
    return "\n".join(filter(None, [post.topic_title if post.post_number == 1 else None, body]))


def _add_links(post: Post, time: int | None, rows: Rows) -> None:
    """Add a post's reply and quotes. A post that answers no other in particular answers the topic's first."""
    name = str(post.id)
    user = str(post.user_id)
    parent = None
    if post.post_number > 1:
        parent = _alias(post.topic_id, post.reply_to_post_number or 1)
        answered = post.reply_to_user.id if post.reply_to_user else None
        source = str(answered) if answered and answered > 0 else None
        rows.interaction(name, "reply", source, user, parent, time, None, forum=True)
    for number, topic in dict.fromkeys(_QUOTE.findall(post.cooked or "")):
        original = _alias(topic, number)
        if original != parent:
            rows.interaction(name, "quote", None, user, original, time, None)


def _add_posts(posts: Iterable[Post], rows: Rows) -> None:
    for post in posts:
        add_post(post, rows)


def _add_page(items: list[Raw], rows: Rows, **about_topic: Any) -> None:
    for item in items:
        try:
            post = _decode_post(item)
            add_post(msgspec.structs.replace(post, **about_topic), rows)
        except (msgspec.ValidationError, DamagedEventError) as error:
            rows.faults.append(f"a post of its page is not as Discourse writes them ({error})")
        else:
            rows.extra_events += 1
    if items:
        rows.extra_events -= 1  # the decoder has counted the page's line as one


def _add_topics(topics: Iterable[Topic], rows: Rows) -> None:
    for topic in topics:
        about = {"topic_archetype": topic.archetype, "topic_title": topic.title}
        _add_page(topic.post_stream.posts, rows, **{name: value for name, value in about.items() if value is not None})


def _add_latest(pages: Iterable[Latest], rows: Rows) -> None:
    for page in pages:
        _add_page(page.latest_posts, rows)


def _add_private(pages: Iterable[Private], rows: Rows) -> None:
    for page in pages:
        _add_page(page.private_posts, rows, topic_archetype="private_message")


def _add_hooks(hooks: Iterable[PostHook], rows: Rows) -> None:
    _add_posts((hook.post for hook in hooks), rows)


def add_likes(hooks: Iterable[LikeHook], rows: Rows) -> None:
    for hook in hooks:
        post = hook.like.post
        user = hook.like.user.id
        if add_post(post, rows) and user and user > 0:
            rows.likes += (f"like/{post.id}/{user}", str(post.user_id), str(user), str(post.id), None, None)


FORMAT = Format(
    "Discourse",
    (
        Shape(Post, _add_posts),
        Shape(Topic, _add_topics, has_items=True),
        Shape(Latest, _add_latest, has_items=True),
        Shape(Private, _add_private, has_items=True),
        Shape(PostHook, _add_hooks),
        Shape(LikeHook, add_likes),
    ),
    ("cooked", "post_stream", "latest_posts", "private_posts", "topic_slug"),
)
