-- What a model wrote about an image that the message at `key` holds. `text` is NULL where it gave nothing usable.
CREATE TABLE descriptions (
    key BLOB NOT NULL,
    sha TEXT NOT NULL,
    model TEXT NOT NULL,
    time REAL NOT NULL,
    text TEXT,
    failure TEXT,
    PRIMARY KEY (key, sha)
) WITHOUT ROWID;
CREATE INDEX descriptions_by_sha ON descriptions (sha);
-- An idle proxy keeps looking for images that have no description.
CREATE INDEX artifacts_that_are_images ON artifacts (sha, key) WHERE mime GLOB 'image/*';
