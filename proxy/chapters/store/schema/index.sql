-- Which pieces of which messages hold a word. It keeps no text, and can be rebuilt from `messages`.
CREATE VIRTUAL TABLE search USING fts5 (words, content = '', tokenize = 'unicode61 remove_diacritics 0');

-- The rows of `search`. An id is the message's id times 4096, plus the piece's position in it.
CREATE TABLE search_pieces (
    id INTEGER PRIMARY KEY,
    checksum INTEGER NOT NULL, -- CRC-32 of what was indexed
    last INTEGER NOT NULL -- whether the message ends with this piece
);
