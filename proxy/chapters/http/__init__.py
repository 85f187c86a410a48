"""The web app, and the I/O around the decisions in `window`. One request's story is in `exchange`."""
