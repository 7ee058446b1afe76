-- Times are microseconds since 1970. `posted`, `shown`, `version`, `until` and a feed post's are the stream's own dates.
-- The others are on the machine's clock. A `key` is a keyed hash of an id.

CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- The events that the graph is made of, in their order of arrival. They hold no text, and no id of a post.
CREATE TABLE chunks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    first_arrived INTEGER NOT NULL,
    last_arrived INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    last_removal INTEGER, -- when its last deletion or erasure arrived
    content BLOB NOT NULL -- zstd of MessagePack: the records of `posts/events/record.py`, and the names of who acted
);
CREATE INDEX chunks_with_removals ON chunks (last_removal) WHERE last_removal IS NOT NULL;

-- Deleted posts and erased accounts, so that a late copy does not bring one back once its events have gone.
CREATE TABLE tombstones (number INTEGER PRIMARY KEY, key INTEGER NOT NULL, until INTEGER NOT NULL, what INTEGER NOT NULL);

-- Who follows or blocks whom. These last until they are undone. An undone one stays for a while, without its user's
-- name, so that a late copy is known. Its `source` is null if it was undone before it was known.
CREATE TABLE follows (
    user INTEGER,
    source INTEGER,
    is_block INTEGER NOT NULL,
    id INTEGER,
    name TEXT, -- the user's, while it stands
    since INTEGER NOT NULL, -- its date, or that of its undoing
    undone_at INTEGER
);
CREATE UNIQUE INDEX follows_by_user ON follows (user, is_block, source);
CREATE INDEX follows_by_source ON follows (source, is_block);
CREATE INDEX follows_by_id ON follows (id) WHERE id IS NOT NULL;
CREATE INDEX follows_undone ON follows (undone_at) WHERE undone_at IS NOT NULL;

-- Users whom `ledger erase` has asked to erase, and erased ones whom ended plans may still name.
CREATE TABLE erasures (user TEXT PRIMARY KEY, erased_at INTEGER) WITHOUT ROWID;

-- A row for each `Case`. An erased one keeps its id and its times.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL,
    post_id TEXT UNIQUE,
    author TEXT,
    parent TEXT,
    parent_author INTEGER, -- a key, by which an erasure finds the parent's id
    posted INTEGER,
    shown INTEGER,
    version INTEGER,
    digest INTEGER,
    language TEXT,
    suspicion TEXT,
    origin TEXT NOT NULL DEFAULT 'detector',
    text_number INTEGER,
    hate REAL,
    offensive REAL,
    detector TEXT,
    threshold REAL,
    flagged_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    enforced_at INTEGER,
    is_enforced INTEGER NOT NULL DEFAULT 0,
    ending TEXT,
    ended_at INTEGER,
    verdict TEXT,
    last_verdict TEXT, -- it stays when an edit voids the verdict
    judged_at INTEGER,
    judged_by TEXT,
    appeal TEXT,
    due INTEGER,
    stake REAL NOT NULL DEFAULT 0,
    attempt_count INTEGER NOT NULL DEFAULT 0,
    attempted_at INTEGER,
    review_at INTEGER,
    pass_count INTEGER NOT NULL DEFAULT 0,
    attempted_pass_count INTEGER NOT NULL DEFAULT 0,
    harm REAL NOT NULL DEFAULT 0,
    held_out INTEGER NOT NULL DEFAULT 0,
    everyone INTEGER NOT NULL DEFAULT 0,
    was_raised INTEGER NOT NULL DEFAULT 0,
    report_count INTEGER NOT NULL DEFAULT 0,
    reason_count INTEGER NOT NULL DEFAULT 0,
    outcome TEXT, -- the plan's, for the indexes
    among_strangers INTEGER NOT NULL DEFAULT 0, -- the same
    plan TEXT
);
CREATE INDEX decisions_by_revision ON decisions (revision);
CREATE INDEX decisions_by_author ON decisions (author, expires_at);
CREATE INDEX decisions_by_expiry ON decisions (expires_at);
CREATE INDEX decisions_due ON decisions (due, stake, attempt_count) WHERE due IS NOT NULL;
CREATE INDEX decisions_judged ON decisions (judged_at) WHERE verdict IS NOT NULL;
CREATE INDEX decisions_to_review ON decisions (flagged_at + (among_strangers << 60) + ((appeal IS 'open') << 59))
    WHERE (verdict IS NULL AND ending IS NULL OR appeal = 'open'
        OR ending = 'suspected' AND (was_raised OR suspicion = 'policy'));
CREATE INDEX decisions_to_review_by_harm
    ON decisions (CAST(min(harm, 1e9) * 1000 AS INTEGER) + (among_strangers << 60) + ((appeal IS 'open') << 59))
    WHERE (verdict IS NULL AND ending IS NULL OR appeal = 'open'
        OR ending = 'suspected' AND (was_raised OR suspicion = 'policy'));
CREATE INDEX decisions_suspected_by_harm ON decisions (CAST(min(harm, 1e9) * 1000 AS INTEGER)) WHERE ending = 'suspected';
CREATE INDEX decisions_unhandled_by_harm ON decisions (CAST(min(harm, 1e9) * 1000 AS INTEGER) + (among_strangers << 60))
    WHERE verdict IS NULL AND ending IS NULL AND outcome != 'shielded';
CREATE INDEX decisions_authors_verdicts ON decisions (author, last_verdict) WHERE last_verdict IS NOT NULL;
CREATE INDEX decisions_by_parent ON decisions (parent) WHERE parent IS NOT NULL;
CREATE INDEX decisions_by_parent_author ON decisions (parent_author) WHERE parent_author IS NOT NULL;
CREATE INDEX decisions_suspected ON decisions (flagged_at) WHERE ending = 'suspected';
CREATE INDEX decisions_unanswered ON decisions (revision) WHERE ending = 'suspected' AND suspicion = 'unanswered';
CREATE INDEX decisions_unhandled ON decisions (flagged_at)
    WHERE verdict IS NULL AND ending IS NULL AND outcome != 'shielded';
CREATE INDEX decisions_held_out ON decisions (expires_at) WHERE held_out AND ending IS NULL;
CREATE INDEX decisions_shielded ON decisions (expires_at)
    WHERE ending IS NULL AND (outcome = 'shielded' OR everyone) AND NOT held_out;
CREATE INDEX decisions_for_everyone ON decisions (expires_at) WHERE everyone;

-- A row for each `Entry`. They go when their case is erased.
CREATE TABLE history (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    decision INTEGER NOT NULL,
    time INTEGER NOT NULL,
    action TEXT NOT NULL,
    moderator TEXT,
    note TEXT
);
CREATE INDEX history_by_decision ON history (decision);

-- A row for each `Restriction`: a time for which a post was demoted. It names no post or user, and outlives an erasure.
CREATE TABLE restrictions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    decision INTEGER NOT NULL,
    puid TEXT NOT NULL,
    posted_on INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    ending TEXT,
    origin TEXT NOT NULL,
    hate REAL,
    threshold REAL NOT NULL,
    by_moderator INTEGER NOT NULL,
    is_confirmed INTEGER NOT NULL,
    feed_count INTEGER
);
CREATE INDEX restrictions_by_decision ON restrictions (decision);
CREATE INDEX restrictions_in_force ON restrictions (ends_at) WHERE ending IS NULL;

-- What the platform has yet to be told. The post and its author are looked up when it is sent.
CREATE TABLE notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    decision INTEGER NOT NULL,
    restriction INTEGER NOT NULL,
    time INTEGER NOT NULL,
    kind TEXT NOT NULL,
    cause TEXT,
    failure_count INTEGER NOT NULL,
    due INTEGER NOT NULL
);
CREATE INDEX notices_by_decision ON notices (decision);
CREATE INDEX notices_due ON notices (due);

-- What open and recent cases would take at each price of a feed: the four curves of a `Demand`, as 32-bit floats.
CREATE TABLE demands (decision INTEGER PRIMARY KEY, kept_until INTEGER NOT NULL, curves BLOB NOT NULL);

-- Estimates beside what then happened, as in `engine/calibration.py`. `seen` is NULL until the row falls due.
CREATE TABLE estimates (decision INTEGER PRIMARY KEY, due INTEGER NOT NULL, estimated REAL NOT NULL, seen INTEGER);
CREATE INDEX estimates_waiting ON estimates (due) WHERE seen IS NULL;
CREATE INDEX estimates_settled ON estimates (due, estimated, seen) WHERE seen IS NOT NULL;

-- The cases that a holdout drew lots for, as in `engine/holdout.py`. A row names no post or user.
CREATE TABLE trials (
    decision INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    holdout REAL NOT NULL,
    held_out INTEGER NOT NULL,
    forecast REAL NOT NULL,
    planned REAL NOT NULL,
    passes INTEGER NOT NULL,
    planned_passes INTEGER NOT NULL
);

-- Rows are only appended, blanked in place, or dropped from the front. SQLite then never moves one, which could leave
-- a copy behind.
CREATE TABLE texts (number INTEGER PRIMARY KEY AUTOINCREMENT, stored_at INTEGER NOT NULL, text BLOB NOT NULL);

-- The plans' users, by user. `Cases.save` alone writes it, so that a feed never disagrees with a decision.
CREATE TABLE shields (
    user TEXT NOT NULL,
    decision INTEGER NOT NULL,
    shielded_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    post_id TEXT NOT NULL,
    author TEXT NOT NULL,
    repost_ids TEXT, -- a copy of the decision's few reposts, each as a comma and a JSON value; null to look them up
    PRIMARY KEY (user, decision)
) WITHOUT ROWID;
CREATE INDEX shields_by_decision ON shields (decision);

-- Reposts of flagged posts, which rank with them. The id of one that came before the flag is not known.
CREATE TABLE reposts (
    decision INTEGER NOT NULL,
    key INTEGER NOT NULL,
    id TEXT,
    user TEXT NOT NULL,
    PRIMARY KEY (decision, key)
) WITHOUT ROWID;
CREATE INDEX reposts_by_key ON reposts (key);
CREATE INDEX reposts_by_user ON reposts (user);

-- With these copies, re-ranking reads one place on disk, and not one for each of the viewer's shields.
CREATE TRIGGER copy_repost AFTER INSERT ON reposts BEGIN
    UPDATE shields
    SET repost_ids = iif(length(repost_ids) < 300, repost_ids || ',' || json_quote(coalesce(new.id, new.key)), NULL)
    WHERE decision = new.decision AND repost_ids IS NOT NULL; END;
CREATE TRIGGER drop_copies AFTER DELETE ON reposts BEGIN
    UPDATE shields SET repost_ids = NULL WHERE decision = old.decision AND repost_ids IS NOT NULL; END;

-- The Bluesky feed: the posts that its rule chose, and who has read it.
CREATE TABLE feed_posts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    post_id TEXT NOT NULL UNIQUE,
    author TEXT NOT NULL,
    time INTEGER NOT NULL,
    seen INTEGER
);
CREATE INDEX feed_posts_by_time ON feed_posts (time);
CREATE INDEX feed_posts_by_author ON feed_posts (author);
CREATE TABLE viewers (user TEXT PRIMARY KEY, viewed_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX viewers_by_time ON viewers (viewed_at);
