import stat

import pytest
from live import running

from sparseshield import InputError
from sparseshield.engine.policy_file import read_policy
from sparseshield.service.http import guard, platform
from sparseshield.service.settings import Settings
from sparseshield.service.tokens import Tokens


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with running(tmp_path_factory.mktemp("access") / "state") as service:
        yield service


def test_every_route_but_health_needs_a_token(live):
    paths = live.platform.get("/openapi.json").json()["paths"]
    assert len(paths) > 8
    for path, operations in (paths | {"/openapi.json": ["get"], "/": ["get"], "/nowhere": ["get"]}).items():
        for method in operations:
            for headers in {}, {"Authorization": "Bearer wrong"}, {"Cookie": f"token={live.tokens['moderator']}"}:
                answer = live.anyone.request(method, path.replace("{decision}", "1"), headers=headers)
                assert answer.status_code == (200 if path == "/health" else 401), path
    assert live.anyone.get("/v1/decisions", params={"key": live.tokens["platform"]}).status_code == 401


def test_the_state_is_for_its_owner_alone(live):
    live.send({"id": "1", "author": "ann", "text": "BADWORD"})
    for path in live.folder, *live.folder.glob("*.*"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/rerank", b"{", 400, "truncated"),
        ("/v1/rerank", b'{"posts": []}', 400, "viewer"),
        ("/v1/rerank", b'{"viewer": "a", "posts": [1.5]}', 400, "posts[0]"),
        ("/v1/rerank", b'{"viewer": "\xff", "posts": []}', 400, "UTF-8"),
        ("/v1/rerank", b'{"viewer": "a", "posts": [' + b"1," * platform.MAX_POSTS + b"1]}", 400, "10000"),
        ("/v1/rerank", b'{"other": ' + b"[" * 1_000_000, 400, "nested"),
        ("/v1/rerank", b" " * (guard.MAX_BODY_BYTES + 1), 413, "2 MB"),
        ("/v1/events", b"", 400, "no events"),
        ("/v1/events", b"hello", 400, "line 1"),
        ("/v1/events", b'{"colour": "red"}', 400, "author and text"),
        ("/v1/events", b'{"a": ' + b"[" * 100_000, 400, "line 1"),
        ("/v1/events", b'\n{"author": "ann", "text": "hi", "time": "teatime"}', 400, "line 2"),
        ("/v1/decisions/x/reverse", b"", 400, "integer"),
        (f"/v1/decisions/{10**30}/reverse", b"", 404, "no decision"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_faulty_request_is_told_why(live, path, body, status, cause):
    answer = live.moderator.post(path, content=body)
    assert answer.status_code == status
    assert cause in answer.json()["error"]["message"]


def test_a_body_of_unstated_length_is_limited_too(live):
    assert live.platform.post("/v1/rerank", content=iter([b" " * (1 << 20)] * 3)).status_code == 413


def test_metrics_are_in_the_prometheus_format(live):
    from prometheus_client.parser import text_string_to_metric_families

    live.rerank("ann", ["1"])
    families = {family.name: family for family in text_string_to_metric_families(live.platform.get("/metrics").text)}
    assert families["sparseshield_reranks"].samples[0].value >= 1


def test_a_second_process_is_refused(live, cli):
    result = cli("serve", "--state", live.folder, "--port", 0)
    assert result.returncode == 2
    assert "another sparseshield process" in result.stderr


def test_a_given_token_is_the_platforms(tmp_path):
    assert Tokens(tmp_path, "given").holder(b"given").role == "platform"
    assert Tokens(tmp_path, "given").holder((tmp_path / "platform.token").read_bytes().strip()).role is None
    with pytest.raises(InputError, match="empty"):
        Tokens(tmp_path, "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budget = -1", "budget .* not negative"),
        ("budget = ", "line 1"),
        ("Budget = 5", "did you mean 'budget'"),
        ('mode = "on"', "choose shadow or enforce"),
        ("threshold = 50", "threshold"),
        ('method = "magic"', "unknown method"),
        ("expiry_hours = nan", "expiry_hours"),
        ('strategy = "preventive"\nmethod = "dava"', "needs a post's sources"),
        ("[limits]\nbudget = 5", "another heading"),
        ("risk = 5", "risk"),
    ],
)
def test_a_faulty_policy_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "policy.toml").write_text(text + "\n")
    with pytest.raises(InputError, match=f"policy.toml: .*{cause}"):
        read_policy(path, Settings)


def test_a_policy_saved_on_windows(tmp_path):
    (path := tmp_path / "policy.toml").write_bytes(
        b'\xef\xbb\xbfbudget = 5\r\nexempt = [7, "007"]\r\nrisk = "r.csv"\r\n'
    )
    settings = read_policy(path, Settings)
    assert (settings.budget, settings.exempt, settings.risk) == (5, ["007", "7"], tmp_path / "r.csv")
    assert not settings.enforces
