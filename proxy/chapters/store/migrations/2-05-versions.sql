-- What a conversation's client has done to message `number` since it first sent it. The latest row holds.
-- There is no `key`, so that a row goes with its conversation and is never inherited by another.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    number INTEGER NOT NULL,
    revision TEXT, -- NULL when the message is as first sent again
    stamp TEXT NOT NULL,
    digest BLOB, -- of the bytes sent
    body BLOB, -- those bytes, compressed against the first version
    added BLOB -- the lines that the first version lacks, for search
);
CREATE INDEX versions_by_conversation ON versions (conversation, number);
CREATE INDEX versions_with_text ON versions (id) WHERE added IS NOT NULL;

-- A history that has changed is found by its latest messages.
CREATE INDEX messages_by_digest ON messages (digest);

-- How many of its parent's entries a view keeps; NULL for all.
ALTER TABLE views ADD COLUMN kept INTEGER;
-- JSON: the stamps of the versions that the view was decided from, by number, where they differ from its parent's.
ALTER TABLE views ADD COLUMN stamps TEXT NOT NULL DEFAULT '{}';
