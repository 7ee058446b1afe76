"""Headless Chromium for the tests of pages, kept off the network."""

import base64
import os
import re
import shutil
from contextlib import contextmanager

from conftest import skip_outside_ci
from playwright.sync_api import sync_playwright

PHONE = {"width": 360, "height": 740}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        skip_outside_ci("needs Chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium does not start as root with its sandbox
    options = {"executable_path": path, "args": _FLAGS, "chromium_sandbox": not is_root}
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        yield browser


def fits_its_window(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def drawn_images(page):
    return page.evaluate("() => [...document.images].filter(image => image.naturalWidth).length")


def cells_out_of_sight(page):
    """The text of the table cells that one must scroll sideways to read."""
    return page.evaluate(
        """() => [...document.querySelectorAll("td, th")]
            .filter(cell => cell.getBoundingClientRect().right > innerWidth || cell.scrollWidth > cell.clientWidth + 1)
            .map(cell => cell.innerText)"""
    )


def smallest_chart_text(page):
    """In pixels, as the charts are scaled on this page."""
    sizes = []
    for address, width in page.evaluate("() => [...document.images].map(image => [image.src, image.width])"):
        svg = base64.b64decode(address.partition(",")[2]).decode()
        scale = width / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        sizes += [scale * float(size) for size in re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg)]
    return min(sizes)
