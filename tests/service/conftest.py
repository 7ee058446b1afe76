import pytest
from forum_model import score
from live import running
from stepped import Stepped
from stories import HOUR, Story


@pytest.fixture
def live(tmp_path):
    with running(tmp_path / "state") as service:
        yield service


@pytest.fixture
def forum(tmp_path):
    """Starts a stepped service in which Bob has liked one of Ann's posts."""
    started = []

    def start(detector=lambda texts: list(map(score, texts)), **policy):
        live = Stepped(tmp_path / "state", detector, probability=0.9, **policy)
        started.append(live)
        live.send({"id": "0", "author": "ann", "text": "fine"}, {"id": "0", "user": "bob", "kind": "like", "post": "0"})
        return live

    yield start
    for live in started:
        live.close()


@pytest.fixture
def story():
    """Bob passes on ann's posts to five others, and cy to nobody."""
    story = Story()
    story.habit("ann", ["bob", "cy"], posts=4)
    story.habit("bob", [f"fan{number}" for number in range(5)], posts=4, start=HOUR // 4)
    return story
