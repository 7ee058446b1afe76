import base64
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from sparseshield.report import cascades, chart, render_page
from sparseshield.report.formatting import visible


def svg(image):
    return ElementTree.fromstring(base64.b64decode(image.split(",")[1]))


def texts(image):
    return [node.text for node in svg(image).findall(".//{*}text")]


def labelled(label):
    with chart({"y": [0, 1]}) as drawn:
        drawn.axes.plot([0, 1], label=label)
    return drawn.image


@pytest.mark.parametrize("name", [r"$\frac{a$ $b$", "<b>&amp;</b>", "名前", "a\x00b\udcff"])
def test_a_name_stays_text_in_a_chart(name):
    assert visible(name) in texts(labelled(visible(name)))


def test_charts_are_the_same_on_any_thread_and_leave_matplotlib_alone():
    before = dict(matplotlib.rcParams.copy())
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(labelled, ["same"] * 3))) == 1
    assert matplotlib.rcParams["svg.fonttype"] == before["svg.fonttype"] != "none"


def test_a_page_escapes_values_and_can_always_be_encoded(tmp_path):
    template = tmp_path / "page.html"
    template.write_text('{% extends "base.html" %}{% block content %}{{ value }}{% endblock %}')
    page = render_page(template, value="<i>\udcff").encode()
    assert b"&lt;i&gt;\\udcff" in page
    assert b"default-src 'none'" in page


def test_a_line_that_ends_in_a_tag_keeps_its_words_apart_from_the_next(tmp_path):
    template = tmp_path / "page.html"
    template.write_text("{% if true %}\n  {% if true %}and{% endif %}\n  {% if true %}29{% endif -%}\n.\n{% endif %}\n")
    assert render_page(template) == "and\n29.\n"


@pytest.mark.parametrize("shape", ["chain", "star", "random", "all sources"])
@pytest.mark.parametrize("size", [3, 100_000])
def test_a_cascade_of_any_shape_is_drawn_within_bounds_and_counted_in_full(shape, size):
    places = np.arange(size)
    parents = {
        "chain": places - 1,
        "star": np.minimum(places - 1, 0),
        "random": np.where(places, (np.random.default_rng(0).random(size) * places).astype(int), -1),
        "all sources": np.where(places < size - 2, -1, 0),
    }[shape]
    image = cascades.cascade_tree(
        places, parents.tolist(), (places == size - 2).tolist(), (places < size - 2).tolist()
    ).image
    sources = int((parents < 0).sum())
    assert set(texts(image)) == {
        f"Source ({sources:,})",
        "Shielded (1)",
        "Saved by shields (1)",
        f"Still reached ({size - 2 - sources:,})",
    }
    legend_marks = 4
    assert len(svg(image).findall(".//{*}use")) == min(size, cascades.MAX_DOTS) + legend_marks
    assert len(image) < 600_000


def test_curves_of_any_length_stay_small():
    assert "Left alone" in texts(cascades.spread_curves([1], [1]).image)
    assert len(cascades.spread_curves(range(1, 100_001), [1] * 100_000).image) < 60_000


def test_a_small_cascade_names_its_users_as_text():
    names = ["$a_{$", "<b>", "c\x00"]
    found = texts(cascades.named_tree(names, [-1, 0, 1], [False, True, False], [True, False, False], ["d"]).image)
    legend = ["Source", "Shielded", "Saved by shields", "Shielded, on other paths"]
    assert sorted(found) == sorted([*map(visible, names), "d", *legend])
