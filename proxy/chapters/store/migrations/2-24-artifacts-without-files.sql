-- An image is kept once, as the blob that its message needs anyway. Those that format 1 stored keep their files.
ALTER TABLE artifacts ADD COLUMN has_file INTEGER NOT NULL DEFAULT 1;
