"""OpenHands."""

from chapters.harnesses.base import Harness

HARNESS = Harness(name="openhands", output_patterns=(r"EXECUTION RESULT of \[",))
