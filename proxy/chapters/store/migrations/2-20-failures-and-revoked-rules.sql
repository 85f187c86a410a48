-- What the harness was told when its request failed. It may quote a conversation, so it is never logged.
ALTER TABLE requests ADD COLUMN failure TEXT NOT NULL DEFAULT '';

-- A rule that a person has turned down no longer waits for a decision.
ALTER TABLE rules ADD COLUMN revoked INTEGER NOT NULL DEFAULT 0;
