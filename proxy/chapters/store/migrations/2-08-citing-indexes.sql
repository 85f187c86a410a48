-- Removal asks which blobs are still cited while it holds the write lock. These spare it reading every row.
CREATE INDEX messages_citing ON messages (blobs) WHERE blobs != '[]';
CREATE INDEX views_citing ON views (blobs) WHERE blobs != '[]';
