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
