"""One request, from its bytes to its reply. `exchange` is the place to start reading."""
