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
    """Answer with HTML, under the Content-Security-Policy."""
    return HTMLResponse(html, status, {"Content-Security-Policy": _policy(), "Referrer-Policy": "no-referrer"})


def page(home: str, view: str | None) -> HTMLResponse:
    """Answer with the whole page. Without a view it asks for a token, and holds no data."""
    response = fragment(render("shell", home=home, view=Markup(view or "")), 200 if view else 401)
    if not view:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


@cache
def _policy() -> str:
    """Return the Content-Security-Policy, which allows the page's own style and script by their hashes."""
    directives = [f"{name} 'none'" for name in ("default-src", "base-uri", "form-action", "frame-ancestors")]
    directives += ["connect-src 'self'", "img-src data:"]
    for kind, code in re.findall(r"<(style|script)\b[^>]*>(.*?)</\1>", render("shell", home="", view=""), re.DOTALL):
        digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
        directives.append(f"{kind}-src 'sha256-{digest}'")
    return "; ".join(directives)
