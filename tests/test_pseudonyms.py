"""Every real id here holds the word `secret`, and every file that is written is searched for it."""

import base64
import json
import pickle
import re
import stat
import zipfile

import polars as pl
import pytest
from live import running
from post_events import SAMPLES, comment, saved, status, tweet
from stories import HOUR, Story, bad_word, did
from typer.main import get_command
from typer.testing import CliRunner

import sparseshield as ss
from sparseshield.cli import app
from sparseshield.execution import Checkpoints
from sparseshield.posts import read_batches
from sparseshield.posts.batch import joined
from sparseshield.posts.events.timeline import Timeline
from sparseshield.pseudonyms import Pseudonyms

KEY = "an example of a key, long enough to serve"
NAMES = Pseudonyms(KEY)
TEXT = (
    "BADWORD @secret.bsky.social u/secret_one https://bsky.app/profile/secret x.com/secret me@secret.org did:plc:secret"
)
ANN, BOB, CY, DI = (did(f"secret{name}") for name in ("ann", "bob", "cy", "di"))


@pytest.fixture
def key(tmp_path):
    (tmp_path / "study.key").write_text(KEY)
    return tmp_path / "study.key"


@pytest.fixture
def story():
    story = Story()
    story.habit("secretbob", ["secretcy"], posts=8)
    story.habit("secretann", ["secretbob", "secretdi"])
    post = story.post("secretann", 5 * HOUR, TEXT)
    story.repost("secretcy", 5 * HOUR + 900, post, story.repost("secretbob", 5 * HOUR + 600, post))
    return story


@pytest.fixture
def archive(story, tmp_path):
    return story.write(tmp_path).rename(tmp_path / "secretann.jsonl")


def content_of(path):
    """With what a spreadsheet and a page's images hold."""
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            return b"".join(map(book.read, book.namelist()))
    content = path.read_bytes()
    return content + b"".join(map(base64.b64decode, re.findall(rb'base64,([^"]+)', content)))


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if re.search(b"(?i)secret|" + KEY.encode(), content_of(path))]


def test_no_command_writes_or_prints_a_real_id_and_results_can_be_fed_back(archive, key, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.txt").write_text("badword\n")
    (tmp_path / "exclude.txt").write_text(f"{DI}\nsecret-stranger\n")
    (tmp_path / "votes.csv").write_text(
        "user,vote\n" + "".join(f"{user},{int(user in (ANN, BOB))}\n" * 3 for user in (ANN, BOB, NAMES.user(CY), DI))
    )
    flagging = "--detector compact --threshold 0 --threads 1"
    study = "--features out/features.csv --labels out/labels.csv --edges out/features-edges.csv"
    commands = [
        f"run {archive} {flagging} --exclude exclude.txt --out out --save-figures out",
        f"backtest {archive} {flagging} --method degree --out out",
        f"score {archive} {flagging} --explain --out out/scores.csv",
        f"prevalence {archive} {flagging} --by all --out out",
        f"graph {archive} --out out/graph.ssg",
        f"immunize {archive} --source {ANN} --budget 1 --method degree --out out/plan.json",
        f"simulate {archive} --source {NAMES.user(ANN)} --plan out/plan.json --runs 2 --by-user out/reached.csv",
        f"graph {archive} --source {ANN} --plan out/plan.json --out out/graph.graphml",
        f"compare out/graph.ssg --source {ANN} --methods degree --budgets 1 --runs 2 --no-memory --out out",
        f"users sample {archive} --size 4 --state out/walk.jsonl --out out",
        f"users nominate {archive} --lexicon terms.txt --users out/sample.csv --out out",
        "users labels votes.csv --out out/labels.csv",
        f"users features {archive} --no-scores --no-empath --out out/features.csv",
        f"users characterize {study} --suspended exclude.txt --out out",
        f"users rank {study} --model graphsage --out out/risk.csv --save out/model",
        f"immunize {archive} --budget 1 --method min-spread --source-weights out/risk.csv --effort 0.01",
    ]
    for command in commands:
        done = CliRunner().invoke(app, [*command.split(), "--json", "--pseudonyms", str(key)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        assert "secret" not in done.output + caplog.text, command
    assert not leaks(tmp_path / "out")
    assert json.loads((tmp_path / "out/plan.json").read_text())["users"] == [NAMES.user(BOB)]
    everyone = {NAMES.user(user) for user in (ANN, BOB, CY, DI)}
    for table in "sample", "beliefs", "labels", "features", "risk":
        assert set(pl.read_csv(tmp_path / f"out/{table}.csv")["user"]) == everyone
    decisions = pl.read_ndjson(tmp_path / "out/decisions.jsonl", infer_schema_length=None)
    assert set(decisions["post_id"]) == set(pl.read_csv(tmp_path / "out/scores.csv")["id"])
    assert NAMES.user(DI) not in decisions["users"].explode()


def test_a_posts_own_score_is_still_credited(key, tmp_path):
    (tmp_path / "posts.jsonl").write_text(json.dumps({"id": "secret1", "author": "secret", "text": "x", "hate": 1}))
    with ss.pseudonymised(key):
        run = ss.run(tmp_path / "posts.jsonl", detector=bad_word, out=tmp_path / "out")
    assert json.loads((tmp_path / "out/decisions.jsonl").read_text())["origin"] == "sender"
    assert b"secret" not in pickle.dumps(run)


def test_every_command_that_reads_users_has_the_option():
    def without(group):
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from without(command)
            elif not any("--pseudonyms" in option.opts for option in command.params):
                yield name

    expected = ["adapt", "add", "backup", "erase", "list", "restore", "revoke", "serve", "train"]
    assert sorted(without(get_command(app))) == expected


def test_a_run_decides_the_same_with_pseudonyms(archive, key, tmp_path):
    policy = {"exempt": [DI]}
    (plain,) = ss.run(archive, detector=bad_word, policy=policy, out=tmp_path / "plain").decisions
    with ss.pseudonymised(key):
        run = ss.run(archive, detector=bad_word, policy=policy)
    (hidden,) = run.decisions
    assert b"secret" not in pickle.dumps(run)
    assert (hidden.post_id, hidden.users) == (NAMES.post(plain.post_id), list(map(NAMES.user, plain.users)))
    assert hidden.estimate == plain.estimate and plain.users
    assert {"decisions.jsonl", "report.html"} <= set(leaks(tmp_path / "plain"))


@pytest.mark.parametrize("format", SAMPLES)
def test_every_format_keeps_its_links_and_loses_its_ids(format, key, tmp_path):
    path = saved(SAMPLES[format], tmp_path / "events.jsonl")
    (plain,) = read_batches(path, details=True)
    with ss.pseudonymised(key):
        (hidden,) = read_batches(path, details=True)
    assert hidden.posts["id", "author"].rows() == [
        (NAMES.post(post), NAMES.user(author)) for post, author in plain.posts["id", "author"].rows()
    ]
    frames = [*hidden.frames.values(), *(vars(hidden.details).values() if hidden.details else ())]
    for frame in frames:
        for column in frame.select(pl.col(pl.String)).drop(
            "text", "language", "kind", "status", "community", strict=False
        ):
            assert column.str.contains(f"[up]{NAMES.tag}_").all(), column


def test_a_mastodon_mention_and_its_link_go(key, tmp_path):
    mention = (
        '<span class="h-card"><a href="https://a.example/@secret" class="u-url mention">@<span>secret</span></a></span>'
    )
    path = saved([status(1, 5, f"<p>hello {mention}</p><p>{mention} @secret@b.example</p>")], tmp_path / "toots.jsonl")
    with ss.pseudonymised(key):
        (batch,) = read_batches(path)
    assert "secret" not in batch.posts["text"].item()
    assert f"hello @{NAMES.user('secret')}" in batch.posts["text"].item()


@pytest.mark.parametrize(
    "text",
    [
        "RT @secret: hi",
        ".@Secret",
        "你好@secret",
        "＠secret",
        "/u/secret",
        r"u/my\_secret",
        "r/u_secret",
        "[x](/user/secret)",
        "bsky.app/profile/secret...",
        "WWW.SECRET.EXAMPLE",
        "at://did:web:secret.example/app.bsky.feed.post/1",
        "a.secret@example.org",
    ],
)
def test_a_text_loses_its_mentions_and_addresses(text):
    (hidden,) = NAMES.texts(pl.Series([text]))
    assert "secret" not in hidden.lower()
    assert NAMES.text(hidden) == hidden


def test_a_bare_name_goes_unless_it_is_a_common_word(key, tmp_path):
    text = "BADWORD, Secret_a and anti-secretive9, look at secret-b in 2020"
    events = [
        comment(f"c{at}", user, "t3_s", text)
        for at, user in enumerate(["secret_a", "secretive9", "secret-b", "look", "2020"])
    ]
    archive = saved(events, tmp_path / "comments.jsonl")
    pl.DataFrame(events).select("author", "body").write_csv(table := tmp_path / "comments.csv")
    with ss.pseudonymised(key):
        ss.score_file(table, tmp_path / "out/table.csv", detector=bad_word)
    with ss.pseudonymised(key):
        run = ss.run(archive, detector=bad_word, out=tmp_path / "out")
        ss.score_file(archive, tmp_path / "out/scores.csv", detector=bad_word)
        ss.users.nominate(archive, lexicon=["badword"], out=tmp_path / "out")
        assert set(ss.prevalence(archive, detector=bad_word).sheet["text"]) == {run.decisions[0].text}
    assert run.decisions[0].text == "BADWORD, [name] and anti-[name], look at [name] in 2020"
    assert not leaks(tmp_path / "out")


def test_the_bare_name_of_someone_who_only_reposts_goes_from_the_sample(key, tmp_path):
    events = [
        {"id": "1", "author": "ann", "text": "thanks, secret_fan"},
        {"id": "2", "user": "secret_fan", "kind": "repost", "post": "1"},
    ]
    with ss.pseudonymised(key):
        sheet = ss.prevalence(saved(events, tmp_path / "events.jsonl"), detector=bad_word).sheet
    assert sheet["text"].to_list() == ["thanks, [name]"]


def test_the_bare_id_of_someone_who_only_retweets_goes_from_scored_texts(key, tmp_path):
    retweet = tweet(2, 123456789, retweeted_status=tweet(1, 2, "thanks, 123456789"))
    with ss.pseudonymised(key):
        archive = saved([retweet], tmp_path / "tweets.jsonl")
        ss.score_file(archive, tmp_path / "scored.csv", detector=lambda texts: [1.0] * len(texts))
    assert pl.read_csv(tmp_path / "scored.csv")["text"].to_list() == ["thanks, [name]"]


def test_the_users_whom_one_post_names_come_in_the_same_order_under_any_key(key, tmp_path):
    mentions = [{"id_str": str(user)} for user in (7, 3, 9, 1, 5, 8)]
    post = tweet(1, 2, entities={"user_mentions": mentions}, in_reply_to_user_id_str="6", in_reply_to_status_id_str="4")
    rows = [f"bob,user{user},,Mentions,hello,'2," for user in (7, 3, 9, 1, 5, 8)]
    header = "Vertex 1,Vertex 2,Visibility,Relationship,Tweet,Imported ID,In-Reply-To Tweet ID"
    for name, ordered in ("rows.csv", rows), ("reversed.csv", rows[::-1]):
        (tmp_path / name).write_text("\n".join([header, *ordered]))

    def named(archive):
        batch = joined(read_batches(archive))
        rows = Timeline(batch).rows - batch.posts.height
        return batch.interactions["source"].gather(rows[rows >= 0]).to_list()

    for archive in saved([post], tmp_path / "tweets.jsonl"), tmp_path / "rows.csv":
        plain = named(archive)
        assert len(plain) >= 6
        with ss.pseudonymised(key):
            assert named(archive) == list(map(NAMES.user, plain))
    assert named(tmp_path / "reversed.csv") == named(tmp_path / "rows.csv")


def test_a_plan_that_comes_back_without_its_key_names_the_cause(key, tmp_path, caplog):
    plan = [NAMES.user(1), NAMES.user(2)]
    with pytest.raises(ss.InputError, match="give its key with --pseudonyms"):
        ss.simulate(ss.Graph.from_edges([(0, 1), (1, 2)]), [0], plan)
    with ss.pseudonymised(tmp_path / "other.key"), pytest.raises(ss.InputError, match=r"nor are 1 more$"):
        ss.simulate(ss.Graph.from_edges([(0, 1), (1, 2)]), [0], plan)
    assert caplog.text.count(f"u{NAMES.tag}_ are pseudonyms of another key") == 1


def test_other_text_stays():
    text = "you/me and/or b@d 24/7, e.g. at 5.30 @ home"
    assert NAMES.texts(pl.Series([text, None])).to_list() == [text, None]


def test_a_scored_table_keeps_only_what_can_be_hidden(key, tmp_path, caplog):
    table = tmp_path / "posts.csv"
    table.write_text(f"id,screen_name,url,label,text\nsecret1,secret,x.com/secret,1,{TEXT}\n2,[deleted],,0,fine\n")
    with ss.pseudonymised(key):
        ss.score_file(table, tmp_path / "out/scores.csv", detector=bad_word, explain=True)
        groups = ss.evaluate_detector(table, detector=bad_word, by=["screen_name"]).groups["screen_name"]
    assert not leaks(tmp_path / "out")
    assert pl.read_csv(tmp_path / "out/scores.csv")["screen_name", "label", "words"].rows() == [
        (NAMES.user("secret"), 1, "BADWORD"),
        ("[deleted]", 0, None),
    ]
    assert "left out, since they may name users: 'url'" in caplog.text
    assert {group.value for group in groups} == {NAMES.user("secret"), "[deleted]"}


def test_the_ledgers_exports_hold_no_real_id(story, key, tmp_path):
    with running(tmp_path / "state") as live:
        live.tell(story)
        live.moderator.post("/v1/decisions/1/confirm", json={"note": "as @secret said"}).raise_for_status()
    with ss.pseudonymised(key), ss.open_ledger(tmp_path / "state") as ledger:
        for format in "csv", "jsonl", "verdicts", "history":
            assert ledger.export(tmp_path / "out" / format, format=format, text=True) == 1
    assert not leaks(tmp_path / "out")


def test_checkpoints_are_sealed_and_belong_to_their_key(key, tmp_path):
    with ss.pseudonymised(key):
        Checkpoints(tmp_path / "out").save("part", b"secret")
        assert Checkpoints(tmp_path / "out").load("part") == b"secret"
    assert not leaks(tmp_path / "out")
    assert Checkpoints(tmp_path / "out").load("part") is None


def test_a_graph_is_the_same_from_real_ids_pseudonyms_and_both(key, tmp_path):
    edges = [("secret1", "secret2", 0.5), ("secret2", "secret3", 0.25)]
    plain = ss.Graph.from_edges(edges)
    plain.save(tmp_path / "plain.ssg")
    (tmp_path / "mixed.csv").write_text(
        f"source,target,probability\nsecret1,secret2,.5\n{NAMES.user('secret2')},secret3,.25"
    )
    published = ss.Graph.from_edges([(NAMES.user(source), NAMES.user(target), p) for source, target, p in edges])
    with ss.pseudonymised(key):
        for name in "plain.ssg", "mixed.csv":
            assert ss.read_graph(tmp_path / name).fingerprint == published.fingerprint
        with pytest.raises(ss.InputError, match="holds real ids"):
            ss.immunize(plain, 1)
    assert ss.immunize(plain, 1).users[0].startswith("secret")


def test_a_missing_key_is_made_for_its_owner_and_read_however_it_is_saved(tmp_path, caplog):
    with ss.pseudonymised(tmp_path / "new.key") as first:
        secret = (tmp_path / "new.key").read_text().strip()
    assert stat.S_IMODE((tmp_path / "new.key").stat().st_mode) == 0o600
    assert "made a new key" in caplog.text and secret not in caplog.text
    (tmp_path / "copy.key").write_bytes(f"\ufeff {secret}\r\n\r\n".encode())
    with ss.pseudonymised(tmp_path / "copy.key") as second:
        assert second.user("ann") == first.user("ann") != NAMES.user("ann")
        assert second.user(NAMES.user("ann")) != NAMES.user("ann")


@pytest.mark.parametrize(
    "content", [b"", b"secret", b"secret\n" * 9, b"secret" * 999, ("secret" * 9).encode("utf-16"), b"\xe9" * 40]
)
def test_a_weak_or_mistaken_key_is_refused_without_being_shown(content, tmp_path):
    (tmp_path / "key").write_bytes(content)
    with pytest.raises(ss.InputError, match="one line of 32") as caught, ss.pseudonymised(tmp_path / "key"):
        pass
    assert "secret" not in caught.value.cause


def test_a_typed_key_is_the_same_in_either_unicode_form(key):
    found = set()
    for letter in "\u00e9", "e\u0301":
        key.write_bytes((KEY + letter).encode())
        with ss.pseudonymised(key) as names:
            found.add(names.user("ann"))
    assert len(found) == 1


def test_the_key_may_not_lie_among_the_results(tmp_path):
    done = CliRunner().invoke(app, ["demo", "--out", str(tmp_path), "--pseudonyms", str(tmp_path / "study.key")])
    assert "keep it elsewhere" in str(done.exception)
    assert not list(tmp_path.iterdir())


def test_a_pseudonym_stays_the_same_in_later_releases():
    assert NAMES.user("ann") == "u0c57_0fee91b0c9d203e88dfc"
