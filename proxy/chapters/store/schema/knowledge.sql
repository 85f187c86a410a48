-- What a model wrote about a chapter. `fields` is JSON, and is NULL where its answer was unusable.
CREATE TABLE enrichments (
    chapter TEXT PRIMARY KEY,
    key BLOB NOT NULL,
    model TEXT NOT NULL,
    time REAL NOT NULL,
    fields TEXT,
    failure TEXT
);

-- Searchable text other than messages: the labels of chapters, and all that was pulled from other machines.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    source TEXT NOT NULL, -- a chapter's id, or a path in the repository
    owner TEXT, -- this, `key` and `conversation` are NULL in what was pulled
    key BLOB,
    conversation TEXT,
    name TEXT, -- of a conversation on another machine
    ref TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    time REAL NOT NULL,
    labels TEXT, -- JSON, in a note that holds labels
    words TEXT NOT NULL, -- what the index needs besides `text`
    text TEXT NOT NULL
);
CREATE INDEX notes_by_source ON notes (source);
CREATE INDEX notes_by_name ON notes (name, ref);
CREATE VIRTUAL TABLE note_search USING fts5 (
    text, words, content = 'notes', content_rowid = 'id', tokenize = 'unicode61 remove_diacritics 0'
);
CREATE TRIGGER note_added AFTER INSERT ON notes BEGIN
    INSERT INTO note_search (rowid, text, words) VALUES (new.id, new.text, new.words);
END;
CREATE TRIGGER note_removed AFTER DELETE ON notes BEGIN
    INSERT INTO note_search (note_search, rowid, text, words) VALUES ('delete', old.id, old.text, old.words);
END;

-- Chapters whose labels are yet to be written to `notes`.
CREATE TABLE unnoted (chapter TEXT PRIMARY KEY, key BLOB NOT NULL) WITHOUT ROWID;
CREATE TRIGGER chapter_added AFTER INSERT ON chapters BEGIN
    INSERT OR IGNORE INTO unnoted VALUES (new.id, new.key);
END;

-- The topic `spelling` is to be read as `topic`. Another machine's entry is only a proposal.
CREATE TABLE merges (
    project TEXT NOT NULL,
    origin TEXT NOT NULL,
    spelling TEXT NOT NULL,
    topic TEXT NOT NULL,
    PRIMARY KEY (project, origin, spelling)
) WITHOUT ROWID;

-- The git repository that a project is shared through.
CREATE TABLE remotes (
    project TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    owners TEXT NOT NULL, -- JSON: the API keys that take part, as `conversations.owner`
    tip TEXT, -- the commit that the store was last in step with
    synced REAL,
    failure TEXT -- of the latest attempt
);

-- This machine's files in the repository. A row outlives its source, so that the file is taken out and stays out.
CREATE TABLE published (
    project TEXT NOT NULL,
    source TEXT NOT NULL,
    path TEXT NOT NULL,
    blob TEXT NOT NULL, -- git's id
    present INTEGER NOT NULL, -- whether the repository was last seen to have it
    PRIMARY KEY (project, source, path)
) WITHOUT ROWID;

-- Other machines' files that have been read, and why, if one was refused.
CREATE TABLE pulled (
    project TEXT NOT NULL,
    path TEXT NOT NULL,
    blob TEXT NOT NULL,
    refusal TEXT,
    PRIMARY KEY (project, path)
) WITHOUT ROWID;
