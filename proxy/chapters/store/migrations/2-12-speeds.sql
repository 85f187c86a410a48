-- How fast each model has read and written. `samples` is JSON; see features/speeds.py.
CREATE TABLE speeds (server TEXT NOT NULL, model TEXT NOT NULL, samples TEXT NOT NULL, PRIMARY KEY (server, model));
