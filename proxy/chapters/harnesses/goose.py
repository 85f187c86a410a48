"""The Goose agent."""

from chapters.harnesses.base import Harness, tag

HARNESS = Harness(name="goose", blocks=(tag("turn-context"),))
