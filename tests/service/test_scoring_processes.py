import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sparseshield.errors import InputError
from sparseshield.service import scoring_processes


def test_other_processes_score_and_one_that_dies_loses_no_event(forum, monkeypatch):
    own_process = os.getpid()

    def detector(texts):
        is_elsewhere = os.getpid() != own_process
        if is_elsewhere and "deadly 0" in texts:
            os._exit(1)
        return [(0.9 if is_elsewhere else 0.8) * text.endswith("7") for text in texts]

    def scores_of(word):
        posts = [{"id": f"{word} {n}", "author": "ann", "text": f"{word} {n}"} for n in range(70)]
        ThreadPoolExecutor(1).submit(live.send, *posts).result(timeout=120).raise_for_status()
        return {post: round(own["hate"], 1) for post, own in live.decisions().items() if post.startswith(word)}

    monkeypatch.setattr(scoring_processes, "_RESTART_SECONDS", 0)
    live = forum(detector, scorers=2)
    assert scores_of("deadly") == {f"deadly {n}": 0.8 for n in range(7, 70, 10)}
    assert scores_of("later") == {f"later {n}": 0.9 for n in range(7, 70, 10)}


def test_a_detector_that_cannot_be_sent_is_refused_at_the_start(forum):
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent"):
        forum(lambda texts: [lock.locked()] * len(texts), scorers=2)
