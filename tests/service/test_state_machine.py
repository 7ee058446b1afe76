"""The service against a small model, through any order of events, verdicts, restarts, snapshots and chores.

For a long run: `SPARSESHIELD_EXAMPLES=2000 pytest tests/service/test_state_machine.py`.
"""

import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from forum_model import HOUR, Forum, score
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from stepped import Stepped, pairs_of

from sparseshield.ledger.follows import Follows
from sparseshield.times import SECOND, to_text

EXAMPLES = int(os.environ.get("SPARSESHIELD_EXAMPLES", "0"))
USERS = ["ann", "bob", "cy", "dee"]
IDS = ["1", "2", "3", "4"]
CAP = 2
moderators = st.sampled_from(["shared", "ida"])
EVERYONE = {*USERS, "a stranger"}
REVIEW_THRESHOLD = 0.3
users = st.sampled_from(USERS)
ids = st.sampled_from(IDS)
places = st.integers(0, 99)
texts = st.sampled_from(["BADWORD", "BADWORD again", "rude", "snide", "fine", "kind"])
policies = st.fixed_dictionaries(
    {
        "threshold": st.sampled_from([0.5, 0.8]),
        "mode": st.sampled_from(["enforce", "shadow"]),
        "exempt": st.lists(users, max_size=1),
        "expiry_hours": st.sampled_from([2, 48]),
        "probability": st.sampled_from([0.9, "learned"]),
        "feeds_per_post": st.sampled_from([1, 20]),
        "act_on": st.sampled_from(["flag", "flag", "confirmation"]),
        "confirmed": st.sampled_from(["plan", "everyone"]),
        "holdout": st.sampled_from([0, 0.5]),
    }
)


def owner(kind, name):
    """Posts, reposts and likes each count from 1, so they share ids."""
    return USERS[(int(name) + len(kind)) % len(USERS)]


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.policy = {"daily_cap": CAP, "probability": "learned", "window_days": 3650, "mode": "enforce", "exempt": []}
        self.policy["review_threshold"] = REVIEW_THRESHOLD
        (secret := self.folder / "secret").write_text("never used, since nothing steps the notifier")
        self.policy["notices"] = {"url": "http://127.0.0.1", "secret_file": str(secret)}
        self.live = Stepped(self.folder, lambda texts: list(map(score, texts)), **self.policy)
        self.moderators = {"shared": {}, "ida": self.live.as_moderator("ida")}
        self.forum = Forum()
        self.sent = []
        self.forum.review_threshold = REVIEW_THRESHOLD

    def teardown(self):
        self.live.close()
        shutil.rmtree(self.folder)

    def pick(self, names, place):
        return sorted(names)[place % len(names)]

    def send(self, event, apply):
        """Each event arrives at a time of its own."""
        self.live.now += SECOND
        self.sent.append((event, apply))
        assert self.live.send(event).status_code == (400 if apply() else 200)

    def later_date(self):
        return to_text(self.live.now + SECOND)

    @initialize()
    def give_everyone_an_audience(self):
        for author in USERS:
            self.post(f"by {author}", author, "fine")
            for user in USERS:
                self.act("like", f"{user} likes {author}", f"by {author}", user)
        self.live.service.driver.snapshots.make()

    def post(self, name, author, text, edited="", hate=None):
        event = {"id": name, "author": author, "text": text, "edited_at": edited or None, "hate": hate}
        self.send(event, lambda: self.forum.write(name, author, text, edited, self.live.now, hate))

    def act(self, kind, name, post, user):
        event = {"id": name, "author": user, "repost_of": post}
        if kind == "like":
            event = {"id": name, "user": user, "kind": "like", "post": post}
        self.send(event, lambda: self.forum.act(kind, name, user, post))

    @rule(name=ids, text=texts, is_dated=st.booleans(), hate=st.sampled_from([None, None, None, 0.2, 0.7]))
    def write(self, name, text, is_dated, hate):
        self.post(name, owner("post", name), text, self.later_date() if is_dated else "", hate)

    @precondition(lambda self: self.forum.posts.keys() & IDS)
    @rule(place=places, text=texts)
    def write_under_anothers_id(self, place, text):
        name = self.pick(self.forum.posts.keys() & IDS, place)
        self.post(name, "mallory", text, self.later_date())

    @rule(kind=st.sampled_from(["repost", "like"]), name=ids)
    def engage(self, kind, name):
        self.act(kind, name, IDS[int(name) % 3], owner(kind, name))

    @rule(user=users, source=users, kind=st.sampled_from(["follow", "follow", "unfollow"]))
    def follow(self, user, source, kind):
        event = {"user": user, "kind": kind, "source": source}
        self.send(event, lambda: self.forum.follow(user, source, stands=kind == "follow"))

    @precondition(lambda self: self.forum.flags)
    @rule(place=places, how=st.sampled_from([{"text": ""}, {"text": "[deleted]"}, {"visibility": "private"}]))
    def withdraw(self, place, how):
        name = self.pick(self.forum.flags, place)
        date = self.later_date()
        event = {"id": name, "author": owner("post", name), "text": "BADWORD", "edited_at": date} | how
        self.send(event, lambda: self.forum.withdraw(name, date, "visibility" in how, self.live.now))
        self.sent[-1] = event, lambda: None  # a repeat changes nothing

    @precondition(lambda self: self.forum.acts)
    @rule(place=places)
    def delete(self, place):
        kind, name = self.pick([*self.forum.acts, *(("post", name) for name in self.forum.posts)][::-1][:8], place)
        self.send({"id": name, "kind": kind, "deleted": True}, lambda: self.forum.delete(kind, name))

    @rule(name=ids)
    def delete_without_a_kind(self, name):
        post = self.forum.posts.get(name)
        if post and post.state == "standing" and ("like", name) in self.forum.acts:
            assert "kind" in self.live.send({"id": name, "deleted": True}).json()["error"]["message"]

    @rule(user=users, by_route=st.booleans())
    def erase(self, user, by_route):
        if by_route:
            assert self.live.client.delete(f"/v1/users/{user}").status_code == 204
            self.forum.erase(user)
        else:
            self.send({"account": user, "deleted": True}, lambda: self.forum.erase(user))

    @rule(back=st.integers(0, 8))
    def repeat(self, back):
        self.send(*self.sent[-1 - back])

    @precondition(lambda self: self.forum.flags)
    @rule(place=places, verdict=st.sampled_from(["confirmed", "reversed"]), moderator=moderators)
    def judge(self, place, verdict, moderator):
        name = self.pick(self.forum.flags, place)
        route = {"confirmed": "confirm", "reversed": "reverse"}[verdict]
        path = f"/v1/decisions/{self.live.decisions()[name]['id']}/{route}"
        answer = self.live.client.post(path, headers=self.moderators[moderator])
        if not self.forum.may_judge(name, moderator):
            assert answer.status_code == 409
            return
        assert answer.status_code == (400 if self.forum.flags[name].ending == "cleared" else 200)
        self.forum.judge(name, verdict, moderator, self.live.now)

    @precondition(lambda self: self.forum.posts.keys() & IDS)
    @rule(place=places, origin=st.sampled_from(["report", "report", "moderator"]))
    def report(self, place, origin):
        name = self.pick(self.forum.posts.keys() & IDS, place)
        if origin == "moderator" and self.live.decisions().get(name, {}).get("appeal") in ("open", "granted"):
            assert self.live.flag(name).status_code == 409
            return
        answer = self.live.report(name) if origin == "report" else self.live.flag(name)
        assert answer.status_code == (200 if self.forum.report(name, origin, self.live.now) else 404)

    @precondition(lambda self: self.forum.flags)
    @rule(place=places)
    def appeal(self, place):
        name = self.pick(self.forum.flags, place)
        answer = self.live.client.post(f"/v1/decisions/{self.live.decisions()[name]['id']}/appeal")
        assert answer.status_code == (200 if self.forum.appeal(name) else 409)

    @rule()
    def plan(self):
        self.live.now += SECOND
        self.live.plan()
        assert "pending" not in {decision["status"] for decision in self.live.decisions().values()}

    @rule(hours=st.sampled_from([1, 3, 25, 49]))
    def wait(self, hours):
        self.live.now += hours * HOUR

    @rule()
    def do_chores(self):
        self.live.now += 61 * SECOND
        for _ in range(2):  # the second time, the slack is cleared
            self.live.service.chores.tidy()
            self.live.service.chores.keep_disk()
            self.live.now += SECOND
        self.live.check_restart_equals_replay()

    @rule(is_damaged=st.sampled_from([False, False, False, True]))
    def make_a_snapshot(self, is_damaged):
        self.live.service.driver.snapshots.make()
        if is_damaged:
            os.truncate(self.folder / "snapshot", 1000)

    @rule(changes=st.just({}) | policies)
    def restart(self, changes):
        self.policy |= changes
        self.live.restart(**self.policy)
        self.live.check_restart_equals_replay()
        terms = {"threshold": 0.5, "expiry_hours": 48, "act_on": "flag"}
        self.forum.adopt(*(self.policy.get(name, default) for name, default in terms.items()), self.live.now)

    @invariant()
    def every_view_agrees_with_the_model(self):
        decisions = self.live.decisions()
        assert decisions.keys() == self.forum.flags.keys()
        self.forum.drop_moot_appeals()
        assert {name for name, decision in decisions.items() if decision["appeal"] == "open"} == self.forum.appeals
        demoted = {}
        for name, decision in decisions.items():
            flag = self.forum.flags[name]
            status = self.forum.status(name, self.live.now)
            assert decision["status"] in (("pending", "active") if status == "open" else (status,))
            assert (decision["hate"], decision["verdict"]) == (flag.hate, flag.verdict)
            assert decision["judged_by"] == flag.judged_by
            assert (decision["origin"], decision["report_count"]) == (flag.origin, self.forum.reports[name])
            if status == "open" and flag.verdict == "confirmed" and self.policy.get("confirmed") == "everyone":
                assert (decision["everyone"], decision["held_out"]) == (True, False)
                demoted[name] = EVERYONE
            elif status == "open":
                demoted[name] = set(decision["users"]) - {"(erased)"}
                assert decision["feeds_touched"] == len(demoted[name])
                assert (decision["outcome"] == "shielded") == bool(demoted[name])
                assert demoted[name].isdisjoint(self.policy["exempt"])
                demoted[name] = set() if decision["held_out"] else demoted[name]
        self.check_feeds(demoted)
        self.check_dashboard(decisions, demoted)
        self.check_follows()
        self.check_notices(decisions, demoted)
        with self.live.service.driver.remembering() as community:
            keys = dict(zip(USERS, community.keys(USERS, "account").tolist(), strict=True))
            pairs = pairs_of(community)
        assert pairs == {(keys[tail], keys[head]) for tail, head in self.forum.edges()}
        self.live.service.check_itself()
        assert "demotion" not in self.live.service.health.problems

    def check_notices(self, decisions, demoted):
        """A platform that has read them all knows just what ranks last, and each demotion has its own statement."""
        db = self.live.service.database.reader
        query = """SELECT notices.decision, kind, ends_at
            FROM notices JOIN restrictions ON restriction = restrictions.number
            WHERE kind != 'appeal_closed' ORDER BY notices.number"""
        latest = {case: kind == "demoted" and self.live.now < ends_at for case, kind, ends_at in db.execute(query)}
        assert latest.keys() <= {decision["id"] for decision in decisions.values()}
        last = {decisions[name]["id"] for name, users in demoted.items() if users and self.policy["mode"] == "enforce"}
        assert {case for case, is_last in latest.items() if is_last} == last
        assert db.execute("SELECT count(*) - count(DISTINCT puid) FROM restrictions").fetchall() == [(0,)]

    def check_follows(self):
        stored = Follows(self.live.service.database.reader)
        keys = self.live.service.driver.community.keys(USERS, "account").view("int64").tolist()
        pairs = {
            (user, source) for source, key in zip(USERS, keys, strict=True) for user in stored.followers(key, 9).names
        }
        assert pairs == self.forum.follows

    def check_feeds(self, demoted):
        reposts = {name: act.post for (kind, name), act in self.forum.acts.items() if kind == "repost"}
        for viewer in EVERYONE:
            own = {
                name for name, shielded in demoted.items() if viewer in shielded and self.policy["mode"] == "enforce"
            }
            last = [name for name in IDS if name in own or reposts.get(name) in own]
            assert self.live.rerank(viewer, [*IDS, "x"]) == [*(name for name in IDS if name not in last), "x", *last]

    def check_dashboard(self, decisions, demoted):
        page = self.live.client.get("/dashboard/review?show=shielded").text
        flags = self.forum.flags
        unjudged = [name for name, flag in flags.items() if not flag.verdict and not flag.ending]
        waiting = [name for name, flag in flags.items() if flag.ending == "suspected"]
        waiting = [name for name in waiting if flags[name].waits or name in self.forum.raised]
        assert {name: int(count) for name, count in re.findall(r'id="list-(\w+)".*?<small>(\d+)', page)} == {
            "review": len({*unjudged, *waiting, *self.forum.appeals}),
            "suspected": sum(flag.ending == "suspected" for flag in flags.values()),
            "unhandled": sum(decisions[name]["outcome"] not in (None, "shielded") for name in unjudged),
            "shielded": sum(map(bool, demoted.values())),
            "judged": sum(flag.verdict is not None for flag in flags.values()),
        }
        on_cards = Counter(map(int, re.findall(r"last for (\d+) user", page)))
        assert on_cards == Counter(len(shielded) for shielded in demoted.values() if shielded and shielded != EVERYONE)
        counts = re.findall(r"<td>(\d+) <small", self.live.client.get("/dashboard/shielded").text)
        assert all(int(count) <= CAP for count in counts)


TestMachine = Machine.TestCase
TestMachine.settings = settings(
    max_examples=EXAMPLES or 15,
    stateful_step_count=50,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
