-- One row for each request from a harness. NULL is a count that the server did not give.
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
    completion INTEGER,
    first_token REAL,
    seconds REAL NOT NULL,
    events TEXT NOT NULL -- JSON: deferrals, continuations, recalls and overflows
);
CREATE INDEX requests_by_conversation ON requests (conversation);
