"""What a forum's plain events and its moderators' verdicts should come to, written as plainly as possible.

It knows nothing of plans: whom to shield is the engine's to say.
"""

from collections import Counter
from dataclasses import dataclass, field

SCORES = {"BADWORD": 0.9, "rude": 0.6, "snide": 0.4}
HOUR = 3600 * 10**6


def score(text):
    return max((value for word, value in SCORES.items() if word in text), default=0.1)


@dataclass
class Flag:
    hate: float
    text: str
    expires_at: int
    ending: str | None = None
    verdict: str | None = None
    origin: str = "detector"
    waits: bool = False  # flagged, under a policy that acts only on confirmation
    judged_by: str | None = None
    is_denied: bool = False  # an appeal
    has_waited: bool = False  # for its first verdict

    @property
    def is_by_person(self):
        return self.origin in ("report", "moderator")


@dataclass
class Post:
    author: str
    edited: str  # "" for none
    text: str | None  # None while it is private
    versions: list = field(default_factory=list)
    state: str = "standing"


@dataclass
class Act:
    user: str
    post: str


class Forum:
    def __init__(self):
        self.posts, self.flags, self.acts = {}, {}, {}  # acts that stand, by kind and id
        self.barred = set()  # the acts of erased users, which cannot come back
        self.follows = set()
        self.appeals = set()  # the posts whose appeal is open
        self.reports = Counter()  # by post, for as long as it has a flag
        self.raised = set()  # the posts that a person has reported or flagged, for as long
        self.threshold, self.hours = 0.5, 48
        self.review_threshold = None
        self.act_on = "flag"

    def status(self, name, now):
        flag = self.flags[name]
        return flag.ending or ("expired" if flag.expires_at <= now else "open")

    def edges(self):
        ends = ((self.posts[act.post], act.user) for act in self.acts.values() if act.post in self.posts)
        return {(post.author, user) for post, user in ends if post.state != "erased" and post.author != user}

    def write(self, name, author, text, edited, now, hate=None):
        """Returns whether it is refused."""
        post = self.posts.get(name)
        if post is None:
            post = self.posts[name] = Post(author, edited, "")
        elif post.state == "erased":
            return False
        elif post.author != author:
            return True
        elif edited < post.edited or any(text == other and edited <= when for when, other in post.versions):
            return False
        post.versions.append((edited, text))
        post.edited, post.text, post.state = edited, text, "standing"
        self._rescore(name, text, hate, now)
        return False

    def needs_a_person(self, name, now):
        return name in self.raised and self.status(name, now) in ("suspected", "cleared", "open")

    def withdraw(self, name, edited, is_private, now):
        """By a version that is later than any so far."""
        post = self.posts[name]
        post.versions.append((edited, None))
        post.edited, post.text, post.state = edited, None if is_private else "", "standing"
        if (flag := self.flags.get(name)) and flag.text != post.text:
            if not self.needs_a_person(name, now):
                self.raised.discard(name)
            self.flags[name] = Flag(None, post.text, flag.expires_at, "cleared")

    def act(self, kind, name, user, post):
        is_sealed = post in self.posts and self.posts[post].state == "erased"
        if (kind, name) not in self.barred and not is_sealed:
            self.acts.setdefault((kind, name), Act(user, post))

    def follow(self, user, source, stands):
        self.follows.discard((user, source))
        if stands and user != source:
            self.follows.add((user, source))

    def delete(self, kind, name):
        if kind != "post":
            self.acts.pop((kind, name), None)
        elif self.posts[name].state == "standing":
            self.posts[name].state = "deleted"
            self.reports[name] = 0
            self.raised.discard(name)
            self.flags.pop(name, None)

    def erase(self, user):
        for name, post in self.posts.items():
            if post.author == user:
                post.state = "erased"
                self.flags.pop(name, None)
        own = {key for key, act in self.acts.items() if act.user == user}
        self.acts = {key: act for key, act in self.acts.items() if key not in own}
        self.barred |= own
        self.follows = {pair for pair in self.follows if user not in pair}

    def report(self, name, origin, now):
        """Returns whether it is taken."""
        post, flag = self.posts[name], self.flags.get(name)
        if post.state != "standing" or post.text is None:
            return False
        is_over = flag and flag.ending != "suspected" and flag.expires_at <= now and name not in self.appeals
        self.raised.add(name)
        if not flag or flag.ending in ("cleared", "lapsed") or (origin == "moderator" and is_over):
            ending = "suspected" if origin == "report" else None
            self.flags[name] = Flag(flag and flag.hate, post.text, now + self.hours * HOUR, ending, None, origin)
        if origin == "moderator":
            self.judge(name, "confirmed", "shared", now)
        else:
            self.reports[name] += 1
        return True

    def appeal(self, name):
        """Returns whether it is taken."""
        flag = self.flags[name]
        if not flag.ending and not flag.is_denied:
            self.appeals.add(name)
        return name in self.appeals

    def may_judge(self, name, moderator):
        return name not in self.appeals or self.flags[name].judged_by != moderator

    def drop_moot_appeals(self):
        self.appeals = {name for name in self.appeals if name in self.flags and not self.flags[name].ending}

    def judge(self, name, verdict, moderator, now):
        flag = self.flags[name]
        is_unanswered = name in self.raised and not flag.verdict and name not in self.appeals
        if verdict == "confirmed" and is_unanswered and self.status(name, now) == "expired":
            flag.origin, flag.expires_at = "report", now + self.hours * HOUR
        flag.is_denied = verdict == "confirmed" and (flag.is_denied or name in self.appeals) and not flag.ending
        if name in self.appeals:
            self.appeals.remove(name)
            flag.judged_by = moderator
        flag.has_waited |= flag.ending == "suspected"
        if flag.ending and flag.has_waited and verdict == "confirmed":
            flag.expires_at = now + self.hours * HOUR
        if flag.ending != "cleared":
            flag.judged_by = flag.judged_by if flag.verdict == verdict else moderator
            flag.verdict, flag.ending = verdict, "reversed" if verdict == "reversed" else None

    def adopt(self, threshold, hours, act_on, now):
        self.act_on = act_on
        self.threshold, self.hours = threshold, hours
        for name, flag in self.flags.items():
            if self.status(name, now) == "open" and flag.verdict != "confirmed" and flag.hate < threshold:
                flag.ending = "suspected" if name in self.raised else "lapsed"
            if self.status(name, now) == "open" and flag.verdict != "confirmed" and act_on == "confirmation":
                flag.ending, flag.waits = "suspected", True

    def _rescore(self, name, text, given, now):
        flag = self.flags.get(name)
        hate, origin = (score(text), "detector") if given is None else (given, "sender")
        if flag and flag.text == text:
            return
        is_open = flag and self.status(name, now) == "open"
        waits = hate >= self.threshold and self.act_on == "confirmation"
        ending = "suspected" if hate < self.threshold or waits else None
        if hate >= (self.review_threshold or self.threshold):
            if not is_open:
                self.appeals.discard(name)
            expires_at = flag.expires_at if is_open else now + self.hours * HOUR
            self.flags[name] = Flag(hate, text, expires_at, ending, None, origin, waits)
        elif flag and self.needs_a_person(name, now):
            origin = flag.origin if flag.is_by_person else "report" if self.reports[name] else "moderator"
            self.flags[name] = Flag(hate, text, flag.expires_at, "suspected", None, origin)
        elif flag:
            self.raised.discard(name)
            self.flags[name] = Flag(hate, text, flag.expires_at, "cleared", None, origin)
