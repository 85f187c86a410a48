-- From the message at `key` on, `conversation` may recall `earlier` as part of its own past.
CREATE TABLE links (
    key BLOB NOT NULL,
    earlier TEXT NOT NULL,
    conversation TEXT NOT NULL,
    root TEXT NOT NULL, -- of `conversation`, so that its branches find the link
    PRIMARY KEY (root, key, earlier)
) WITHOUT ROWID;

-- A summary that a harness asked for, as salted hashes of its lines, to know it again in a compacted history.
CREATE TABLE summaries (scope BLOB NOT NULL, conversation TEXT NOT NULL, lines TEXT NOT NULL);
CREATE INDEX summaries_by_scope ON summaries (scope);

-- A rule's text is in its file. `sha` is that file's hash, which is what a person approves.
CREATE TABLE rules (
    sha TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    origin TEXT NOT NULL, -- empty for this machine
    created REAL NOT NULL,
    approved REAL
);

-- What a steering command did, when its conversation had reached the message at `key`.
CREATE TABLE steering (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL,
    conversation TEXT NOT NULL,
    key BLOB NOT NULL,
    number INTEGER NOT NULL,
    request TEXT NOT NULL, -- a hash of the command, where a retry could repeat it
    outcome BLOB NOT NULL -- JSON: the receipt, the state after it and its effects on the view
);
CREATE INDEX steering_by_root ON steering (root, number);
CREATE INDEX steering_by_key ON steering (key);
