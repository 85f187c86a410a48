"""The test suite. `python3 tests/run.py` runs it."""
