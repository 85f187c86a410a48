"""Property tests of the parsers that this project wrote itself. `tests/benchmarks/fuzz.py` runs them at length."""
