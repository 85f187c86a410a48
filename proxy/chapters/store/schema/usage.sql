-- One row for each request from a harness. NULL is a count that the server did not give.
-- `prompt`, `cached` and `completion` are the first round's; `all_prompt` and `all_cached` include recall rounds.
-- `warmed` tokens were read ahead at the proxy's asking. The server reported them as cached, and both counts here do not.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    conversation TEXT NOT NULL,
    length INTEGER NOT NULL,
    view INTEGER,
    model TEXT NOT NULL,
    status INTEGER NOT NULL,
    window INTEGER,
    metered INTEGER,
    prompt INTEGER,
    cached INTEGER,
    warmed INTEGER NOT NULL DEFAULT 0,
    completion INTEGER,
    first_token REAL,
    seconds REAL NOT NULL,
    events TEXT NOT NULL, -- JSON: deferrals, continuations, recalls and overflows
    all_prompt INTEGER,
    all_cached INTEGER,
    added_tools TEXT NOT NULL DEFAULT '', -- the names of the proxy's own that the model was offered
    parts TEXT NOT NULL DEFAULT '{}' -- JSON: the prompt's tokens by kind
);
CREATE INDEX requests_by_conversation ON requests (conversation);

-- Tokens that the server read again, and why. `evidence` may quote the system prompt.
CREATE TABLE misses (
    request INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    cause TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    seconds REAL,
    detail TEXT NOT NULL,
    evidence TEXT NOT NULL
);
CREATE INDEX misses_by_request ON misses (request);
CREATE INDEX misses_by_conversation ON misses (conversation);
