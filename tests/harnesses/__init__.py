"""Real coding harnesses, run headless against a scripted model: `python -m tests.harnesses --help`."""
