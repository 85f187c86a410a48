-- The number of the first message that was sent after this version. What holds the version's text is filed there,
-- so that a branch which forked earlier does not inherit it.
ALTER TABLE versions ADD COLUMN since INTEGER NOT NULL DEFAULT 0;

-- The number of the message that holds the artifact; NULL if that is the message at `key`.
ALTER TABLE artifacts ADD COLUMN message INTEGER;
