-- Columns named *_at and `due` are Unix seconds on the machine's clock. Other times are microseconds on the stream's.

CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- The events of the sliding window, without text, as two Parquet files a row.
CREATE TABLE chunks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    first_time INTEGER NOT NULL,
    last_time INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    posts BLOB NOT NULL,
    interactions BLOB NOT NULL
);

-- Deletions that have yet to be taken out of the chunks. `chunk` is the first that was not stored before each.
CREATE TABLE removals (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, account TEXT, time INTEGER, chunk INTEGER);
CREATE INDEX removed_accounts ON removals (account) WHERE account IS NOT NULL;

-- Keyed hashes of what was lately deleted, so that a late copy does not bring it back.
CREATE TABLE tombstones (number INTEGER PRIMARY KEY, digest INTEGER NOT NULL, time INTEGER NOT NULL);
CREATE INDEX tombstones_by_digest ON tombstones (digest);

-- An erased decision keeps its id and its times, so that whoever was told of it can be told to forget it.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL,
    post_id TEXT UNIQUE,
    author TEXT,
    posted INTEGER,
    shown INTEGER,
    seen INTEGER,
    version INTEGER,
    language TEXT,
    text_number INTEGER,
    hate REAL,
    offensive REAL,
    detector TEXT,
    threshold REAL,
    flagged_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    enforced_at REAL,
    ending TEXT,
    ended_at REAL,
    verdict TEXT,
    judged_at REAL,
    due REAL,
    attempt_count INTEGER NOT NULL DEFAULT 0,
    attempted_at REAL,
    chunk INTEGER,
    awaits_graph INTEGER NOT NULL DEFAULT 0,
    awaits_history INTEGER NOT NULL DEFAULT 0,
    outcome TEXT,
    plan TEXT
);
CREATE INDEX decisions_by_revision ON decisions (revision);
CREATE INDEX decisions_by_author ON decisions (author);
CREATE INDEX decisions_by_expiry ON decisions (expires_at);
CREATE INDEX decisions_due ON decisions (attempt_count > 0, due) WHERE due IS NOT NULL;
CREATE INDEX decisions_awaiting_graph ON decisions (chunk) WHERE awaits_graph;
CREATE INDEX decisions_awaiting_history ON decisions (chunk) WHERE awaits_history;
CREATE INDEX decisions_judged ON decisions (judged_at) WHERE verdict IS NOT NULL;
CREATE INDEX decisions_to_review ON decisions (flagged_at) WHERE verdict IS NULL AND ending IS NULL;
CREATE INDEX decisions_unhandled ON decisions (flagged_at)
    WHERE verdict IS NULL AND ending IS NULL AND outcome != 'shielded';
CREATE INDEX decisions_shielded ON decisions (expires_at) WHERE ending IS NULL AND outcome = 'shielded';

-- Rows are only appended, blanked in place, or dropped from the front. SQLite then never moves one, which could leave
-- a copy behind.
CREATE TABLE texts (number INTEGER PRIMARY KEY AUTOINCREMENT, stored_at REAL NOT NULL, text BLOB NOT NULL);

CREATE TABLE shields (
    user TEXT NOT NULL,
    expires_at REAL NOT NULL,
    decision INTEGER NOT NULL,
    shielded_at REAL NOT NULL,
    PRIMARY KEY (user, decision)
) WITHOUT ROWID;
CREATE INDEX shields_by_decision ON shields (decision);

-- What users did with flagged posts.
CREATE TABLE engagements (
    id TEXT NOT NULL,
    decision INTEGER NOT NULL,
    user TEXT NOT NULL,
    is_repost INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (id, decision, user, is_repost)
) WITHOUT ROWID;
CREATE INDEX engagements_by_decision ON engagements (decision);
CREATE INDEX engagements_by_user ON engagements (user);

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
CREATE TABLE viewers (user TEXT PRIMARY KEY, viewed_at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX viewers_by_time ON viewers (viewed_at);
