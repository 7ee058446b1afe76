"""Rendering the page and its views, under a policy that lets nothing else load or run."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

from markupsafe import Markup
from starlette.responses import HTMLResponse

from sparseshield.report import render_page

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, /, **context: Any) -> str:
    return render_page(_TEMPLATES / f"{template}.html", **context)


def fragment(html: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(html, status, {"Content-Security-Policy": _policy(), "Referrer-Policy": "no-referrer"})


def page(home: str, view: str | None) -> HTMLResponse:
    """Without a view it asks for a token, and holds no data."""
    response = fragment(render("shell", home=home, view=Markup(view or "")), 200 if view else 401)
    if not view:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


@cache
def _policy() -> str:
    parts = re.findall(r"<(style|script)\b[^>]*>(.*?)</\1>", render("shell", home="", view=""), re.DOTALL)
    own = (
        f"{kind}-src 'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
        for kind, code in parts
    )
    closed = (f"{directive} 'none'" for directive in ("default-src", "base-uri", "form-action", "frame-ancestors"))
    return "; ".join([*closed, "connect-src 'self'", "img-src data:", *own])
