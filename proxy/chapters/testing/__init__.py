"""Playing a known conversation through the real proxy, for `chapters demo` and `chapters bench`.

This package is both ends: a harness that resends its history, and a server whose model says what the transcript says.
It also has the pytest `plugin`, with its `fixture`.
"""
