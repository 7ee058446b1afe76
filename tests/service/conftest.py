import pytest
from live import running
from stories import HOUR, Story


@pytest.fixture
def live(tmp_path):
    with running(tmp_path / "state") as service:
        yield service


@pytest.fixture
def story():
    """Bob passes on ann's posts to five others, and cy to nobody."""
    story = Story()
    story.habit("ann", ["bob", "cy"], posts=4)
    story.habit("bob", [f"fan{number}" for number in range(5)], posts=4, start=HOUR // 4)
    return story
