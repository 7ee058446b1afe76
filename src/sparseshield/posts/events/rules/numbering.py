"""Numbers for users and posts. Each is given out when its key is first met, and is used again once it is forgotten."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseshield.growing import MISSING, find, put, remove
from sparseshield.jit import helper, lean_kernel
from sparseshield.posts.events.rules.book import UNSEEN, Book
from sparseshield.posts.events.rules.event_log import distance_back, forget_events
from sparseshield.times import NO_DATE


@helper
def user_number(book: Book, key: int) -> int:
    """Return a user's number, new if need be, and keep it for as long as the event that was logged last."""
    state = book.state[0]
    number = find(book.user_numbers, key)
    if number == MISSING:
        state.spare_users -= 1
        number = book.spare_users[state.spare_users]
        put(book.user_numbers, key, number)
        book.users[number].key = key
        book.users[number].last_act = MISSING
    book.users[number].last_named = state.next - 1
    return number


@helper
def actor_number(book: Book, key: int, entry: Any, result: Any, is_named: bool) -> int:
    """Return the number of the user who acted in the event that was logged last, and link it to their earlier acts."""
    number = user_number(book, key)
    user = book.users[number]
    result.is_first_act = is_named and not user.is_named
    user.is_named |= is_named
    entry.same_user = distance_back(book, result.number, user.last_act)
    user.last_act = result.number
    return number


@helper
def post_number(book: Book, key: int) -> int:
    """Return a post's number, new if need be, and keep it for as long as the event that was logged last."""
    state = book.state[0]
    number = find(book.post_numbers, key)
    if number == MISSING:
        state.spare_posts -= 1
        number = book.spare_posts[state.spare_posts]
        put(book.post_numbers, key, number)
        post = book.posts[number]
        post.key = key
        post.date = post.version = post.deleted_until = NO_DATE
        post.last_interaction = MISSING
    book.posts[number].last_named = state.next - 1
    return number


@helper
def seen_post_number(book: Book, key: int) -> int:
    """Return a post's number if a version or a deletion of it has come, and otherwise MISSING."""
    number = find(book.post_numbers, key)
    return number if number != MISSING and book.posts[number].state != UNSEEN else MISSING


@helper
def post_number_with_alias(book: Book, key: int, alias: int) -> int:
    """Return a post's number, and let its alias find it too.

    A post that was known only by its alias keeps its number, and so the interactions that came before it.
    """
    earlier = find(book.post_numbers, alias)
    if earlier != MISSING and book.posts[earlier].key == alias and find(book.post_numbers, key) == MISSING:
        book.posts[earlier].key = key
        put(book.post_numbers, key, earlier)
    number = post_number(book, key)
    if book.posts[number].alias != alias:
        _drop_alias(book, number)
        book.posts[number].alias = alias
        book.state[0].aliases += 1
    put(book.post_numbers, alias, number)
    return number


@lean_kernel
def number_posts(book: Book, keys: NDArray[np.uint64], numbers: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        numbers[row] = post_number(book, keys[row])


@lean_kernel
def number_users(book: Book, keys: NDArray[np.uint64], numbers: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        numbers[row] = user_number(book, keys[row])
        book.users[numbers[row]].is_named = True


@lean_kernel
def forget(book: Book, first: int, users: NDArray[np.int64], posts: NDArray[np.int64]) -> None:
    """Drop the events before number `first`, and these users and posts, from the tables."""
    forget_events(book, first)
    for user in users:
        if not book.users[user].is_erased:  # else their key is gone from the table, or has a new number
            remove(book.user_numbers, book.users[user].key)
    for post in posts:
        _drop_alias(book, post)
        if find(book.post_numbers, book.posts[post].key) == post:
            remove(book.post_numbers, book.posts[post].key)


@helper
def _drop_alias(book: Book, number: int) -> None:
    alias = book.posts[number].alias
    if alias:
        book.state[0].aliases -= 1
        if find(book.post_numbers, alias) == number:  # else it has passed to another post
            remove(book.post_numbers, alias)
