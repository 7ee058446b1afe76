import re
import tomllib
from pathlib import Path

import pytest

from sparseshield.engine.policy_file import read_policy
from sparseshield.errors import InputError
from sparseshield.service.core import Service
from sparseshield.service.settings import Settings
from sparseshield.service.sources import settings

MANUAL = Path(__file__).parents[3] / "docs/sources.md"
JETSTREAM = 'kind = "jetstream", url = "ws://127.0.0.1:1"'
MASTODON = 'kind = "mastodon", url = "http://127.0.0.1:1"'
KAFKA = 'kind = "kafka", servers = "127.0.0.1:1", topics = "posts"'


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('kind = "Bluesky"', "choose from jetstream, mastodon, mastodon-webhook, discourse, kafka, replay"),
        ('url = "ws://127.0.0.1:1"', "choose from jetstream"),
        ('kind = "jetstream"', "missing required field `url`"),
        ('kind = "jetstream", url = "127.0.0.1:1"', "url must look like wss://HOST"),
        ('kind = "jetstream", url = "ws://127.0.0.1:port"', "url must look like"),
        ('kind = "jetstream", url = "ws://127.0.0.1:1/subscribe?cursor=1"', "cannot hold a query"),
        (JETSTREAM + ', collections = ["app.bsky.graph.*"]', "must include app.bsky.feed.post"),
        (JETSTREAM + ", silence = 3", "unknown setting 'silence'"),
        (JETSTREAM + "}, {" + JETSTREAM, "the name 'jetstream' is taken"),
        (MASTODON, "token_env or token_file"),
        (MASTODON + ', token_env = "NO_SUCH_VARIABLE"', "is not set"),
        (MASTODON + ', token_file = "missing"', "cannot read the token"),
        (MASTODON + ', token_env = "T", stream = "hashtag"', "'tag' go together"),
        (MASTODON + ', token_env = "T"}, {name = "b", token_env = "T", ' + MASTODON[:-2] + '2"', "within one server"),
        ('kind = "discourse"', "secret_env or secret_file"),
        ('kind = "mastodon-webhook", secret_file = "missing"', "cannot read the secret"),
        ('kind = "discourse", secret_env = "S"}, {token_env = "T", ' + MASTODON, "each needs a service of its own"),
        (KAFKA + ", options.no.such = 1", 'No such configuration property: "no.such"'),
        (KAFKA + ", options.enable.auto.commit = true", "is set by the service"),
        (KAFKA + ', options_env.sasl.password = "NO_SUCH_VARIABLE"', "for sasl.password is not set"),
        ('kind = "replay", path = "missing.jsonl"', "no such file"),
        ('kind = "replay", path = "edges.csv"', "holds no posts"),
        ('kind = "replay", path = "edges.csv", speed = 0', r"sources\[0\].speed"),
    ],
)
def test_a_faulty_source_is_refused_before_anything_is_made(tmp_path, table, cause):
    (tmp_path / "edges.csv").write_text("source,target\na,b\n")
    (tmp_path / "policy.toml").write_text(f"sources = [{{{table}}}]")
    with pytest.raises(InputError, match=cause):
        Service(tmp_path / "state", read_policy(tmp_path / "policy.toml", Settings))
    assert not (tmp_path / "state").exists()


def test_a_missing_history_is_bad_input(cli):
    result = cli("serve", "--port", 0, "--history", "missing.jsonl")
    assert (result.returncode, "missing.jsonl: no such file" in result.stderr) == (2, True)


def test_the_manual_has_every_setting_and_sound_examples():
    manual = MANUAL.read_text()
    for section in *settings.AnySource.__args__, settings.Publish:
        assert [name for name in section.__struct_fields__ if f"`{name}`" not in manual] == []
    examples = [
        read_policy(tomllib.loads(text), Settings) for text in re.findall("```toml\n(.*?)```", manual, re.DOTALL)
    ]
    assert {source.kind for example in examples for source in example.sources} == set(settings.KINDS)
