-- A link of format 1 could come from a pasted summary. It is not in force until the proxy has checked it.
ALTER TABLE links ADD COLUMN checked INTEGER NOT NULL DEFAULT 0;
