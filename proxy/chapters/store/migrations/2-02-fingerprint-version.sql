-- The version of the fingerprint that the keys of messages are made with.
INSERT INTO meta VALUES ('fingerprint', '1');
