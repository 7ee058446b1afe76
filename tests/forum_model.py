"""What a forum's plain events and its moderators' verdicts should come to, written as plainly as possible.

It knows nothing of plans: whom to shield is the engine's to say.
"""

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
        self.threshold, self.hours = 0.5, 48
        self.review_threshold = None

    def status(self, name, now):
        flag = self.flags[name]
        return flag.ending or ("expired" if flag.expires_at <= now else "open")

    def edges(self):
        ends = ((self.posts[act.post], act.user) for act in self.acts.values() if act.post in self.posts)
        return {(post.author, user) for post, user in ends if post.state != "erased" and post.author != user}

    def write(self, name, author, text, edited, now):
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
        self._rescore(name, text, now)
        return False

    def withdraw(self, name, edited):
        """By a version that is later than any so far."""
        post = self.posts[name]
        post.versions.append((edited, None))
        post.edited, post.text, post.state = edited, None, "standing"
        if flag := self.flags.get(name):
            self.flags[name] = Flag(None, None, flag.expires_at, "cleared")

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

    def judge(self, name, verdict):
        flag = self.flags[name]
        if flag.ending != "cleared":
            flag.verdict, flag.ending = verdict, "reversed" if verdict == "reversed" else None

    def adopt(self, threshold, hours, now):
        self.threshold, self.hours = threshold, hours
        for name, flag in self.flags.items():
            if self.status(name, now) == "open" and flag.hate < threshold and flag.verdict != "confirmed":
                flag.ending = "lapsed"

    def _rescore(self, name, text, now):
        flag, hate = self.flags.get(name), score(text)
        if flag and flag.text == text:
            return
        ending = "suspected" if hate < self.threshold else None
        if hate < (self.review_threshold or self.threshold):
            if flag:
                self.flags[name] = Flag(hate, text, flag.expires_at, "cleared")
        elif flag and self.status(name, now) == "open":
            self.flags[name] = Flag(hate, text, flag.expires_at, ending)
        else:
            self.flags[name] = Flag(hate, text, now + self.hours * HOUR, ending)
