"""Timings, each run as `python -m tests.benchmarks.NAME`."""
