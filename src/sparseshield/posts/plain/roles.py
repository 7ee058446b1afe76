"""Working out which column of a table plays which role, and so whether it holds posts or interactions."""

from collections.abc import Mapping
from typing import Literal

from sparseshield.errors import InputError
from sparseshield.posts.plain.columns import KIND_OF_NAME, POST_KINDS, PRIVATE_KIND, REFERENCES, USUAL_NAMES, Roles
from sparseshield.posts.plain.exporters import Exporter
from sparseshield.tables import Table, plain_name

_Naming = Literal["id", "name"] | None  # how a column names users, if its own name says

_INTERACTION_ROLES = ("id", "source", "target", "kind", "post", "via", "time", "language", "deleted")
_AUTHOR_NAMES = [name for name in USUAL_NAMES["author"] if "author" in name]
_ACTOR_NAMES = [name for name in USUAL_NAMES["author"] if "author" not in name]


def find_roles(table: Table, given: Mapping[str, str], exporter: Exporter | None = None) -> Roles | None:
    """Return the column for each role, or None if the table holds neither posts nor interactions.

    The roles of a table of posts include `author`, and those of a table of interactions `target`. A role that is
    `given` an empty name has no column.
    """
    chosen = {role: table.require([name]) for role, name in given.items() if name}
    free_names = [name for name in table.frame.columns if name not in chosen.values()]
    free = Table(table.file, table.frame.select(free_names).clear(), table.lines)
    if exporter and "author" not in chosen:  # its links fit its own column of authors only
        own = {role: free.find(names.split()) for role, names in exporter.columns.items() if role not in given}
        return {role: column for role, column in own.items() if column} | chosen
    if not table.has_header and not given:
        return None
    usual = {role: free.find(names) for role, names in USUAL_NAMES.items() if role not in given}
    roles = {role: column for role, column in usual.items() if column} | chosen
    if "author" in roles and "target" not in chosen and _has_content_of_posts(table, roles):
        return _roles_of_posts(table, _naming_users_alike(free, roles, chosen), chosen)
    return _roles_of_interactions(table, free, roles, chosen)


def names_by_id(column: str) -> bool:
    """Tell by a column's name whether it holds users' ids, as opposed to their handles."""
    return _naming(column) == "id"


def _has_content_of_posts(table: Table, roles: Roles) -> bool:
    # A column called `post` holds the text, unless there are kinds of interaction beside it.
    has_text = "text" in roles and (roles["text"] != roles.get("post") or not _has_interaction_kinds(table, roles))
    has_links = any(role in roles or f"{role}_user" in roles for role in REFERENCES.values())
    return has_text or has_links or "title" in roles


def _roles_of_posts(table: Table, roles: Roles, chosen: Roles) -> Roles:
    unused = {"source", "target"}
    if "kind" not in chosen and not _has_interaction_kinds(table, roles) and not _has_post_kinds(table, roles):
        unused |= {"kind", "post"}
    if roles.get("post") in (roles.get("id"), roles.get("text")):
        unused.add("post")
    return {role: column for role, column in roles.items() if role not in unused}


def _roles_of_interactions(table: Table, free: Table, roles: Roles, chosen: Roles) -> Roles | None:
    if not {"source", "target"} & roles.keys() and "author" not in chosen:
        author = free.find(_AUTHOR_NAMES)
        actor = free.find(_ACTOR_NAMES)
        if author and actor:  # the user acted on the author's post
            roles |= {"source": author, "target": actor}
    if "target" not in roles and "author" in roles:  # the user who acted
        roles["target"] = roles["author"]
    if roles.get("id") == roles.get("post"):
        roles.pop("id", None)
    if not _has_interaction_kinds(table, roles) and "kind" not in chosen and not {"source", "post"} <= roles.keys():
        roles.pop("kind", None)
    if "target" in roles and len({"source", "kind", "post"} & roles.keys()) >= 2:
        return {role: roles[role] for role in _INTERACTION_ROLES if role in roles}
    return None


def _naming_users_alike(table: Table, roles: Roles, chosen: Roles) -> Roles:
    """Choose columns that name the authors and the users in their links in one way.

    Authors by `user_id` and their replies by `in_reply_to_screen_name` would make two users of each.
    """
    links = [f"{role}_user" for role in REFERENCES.values() if f"{role}_user" in roles.keys() - chosen.keys()]
    own = _naming(roles["author"])
    unlike = [role for role in links if _naming(roles[role]) not in (own, None)]
    if not own or not unlike:
        return roles

    def column(role: str, naming: _Naming) -> str | None:
        return table.find(name for name in USUAL_NAMES[role] if _naming(name) == naming)

    alike = {role: column(role, own) for role in unlike}
    if not all(alike.values()) and "author" not in chosen:  # then the authors may go by the links' way
        others = {role: column(role, _naming(roles[unlike[0]])) for role in ("author", *links)}
        if all(others.values()):
            alike = others
    for role, found in alike.items():
        if not found and role.removesuffix("_user") not in roles:  # else the post that it names gives the user
            cause = f"{roles['author']!r} and {roles[role]!r} do not name users in the same way"
            raise InputError(f"{cause}; if they do, say so with --column {role}=NAME", file=table.file)
    return {role: found for role, found in (roles | alike).items() if found}


def _naming(column: str) -> _Naming:
    name = plain_name(column)
    if name.endswith(("id", "idstr")):
        return "id"
    return "name" if name.endswith(("name", "handle")) else None


def _has_interaction_kinds(table: Table, roles: Roles) -> bool:
    """Look at the values, since an edge list may have a `type` too, such as Gephi's `Directed`."""
    return "kind" in roles and table.frame[roles["kind"]].str.to_lowercase().is_in(list(KIND_OF_NAME)).any()


def _has_post_kinds(table: Table, roles: Roles) -> bool:
    if "kind" not in roles:
        return False
    kinds = table.frame[roles["kind"]].str.to_lowercase()
    return (kinds.is_in(POST_KINDS) | kinds.str.contains(PRIVATE_KIND.pattern)).any()
