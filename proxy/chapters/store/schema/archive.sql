CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Long strings, headers, and a copy of every chapter and artifact file; zstd-compressed, under their SHA-256.
CREATE TABLE blobs (sha TEXT PRIMARY KEY, data BLOB NOT NULL);

-- One branch of the tree. It shares its first `fork` messages with `parent`.
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    project TEXT NOT NULL,
    dialect TEXT NOT NULL,
    root TEXT NOT NULL,
    parent TEXT,
    fork INTEGER NOT NULL,
    tip BLOB NOT NULL,
    length INTEGER NOT NULL,
    title TEXT NOT NULL,
    tools INTEGER NOT NULL, -- how many the harness usually offers
    detour INTEGER, -- the length before the latest request, if that offered another number of tools
    created REAL NOT NULL,
    updated REAL NOT NULL
);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key BLOB NOT NULL UNIQUE,
    parent BLOB NOT NULL,
    conversation TEXT NOT NULL,
    number INTEGER NOT NULL,
    call_id BLOB NOT NULL,
    digest BLOB NOT NULL, -- of the bytes first sent
    blobs TEXT NOT NULL, -- JSON: the blobs that `body` needs
    body BLOB NOT NULL
);
CREATE INDEX messages_by_parent ON messages (parent);
CREATE INDEX messages_by_conversation ON messages (conversation, number);

-- The view of the history that ends at `key`: its parent's entries, if it has a parent, and then its own.
CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key BLOB NOT NULL,
    lane TEXT NOT NULL,
    parent INTEGER,
    conversation TEXT NOT NULL,
    length INTEGER NOT NULL,
    header TEXT NOT NULL,
    chapter TEXT, -- the newest; each names the one before
    gauge TEXT NOT NULL,
    blobs TEXT NOT NULL,
    entries BLOB NOT NULL
);
CREATE INDEX views_by_key ON views (key, lane);
CREATE INDEX views_by_conversation ON views (conversation);

CREATE TABLE chapters (
    id TEXT PRIMARY KEY,
    previous TEXT,
    key BLOB NOT NULL, -- of its last message
    conversation TEXT NOT NULL,
    path TEXT NOT NULL,
    sha TEXT NOT NULL, -- of the whole file
    labels TEXT NOT NULL,
    created REAL NOT NULL
);
CREATE INDEX chapters_by_key ON chapters (key);
CREATE INDEX chapters_by_conversation ON chapters (conversation);

-- The message at `key` is cited by this artifact.
CREATE TABLE artifacts (
    sha TEXT NOT NULL,
    key BLOB NOT NULL,
    mime TEXT NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (sha, key)
) WITHOUT ROWID;
