"""The clients that the proxy knows, one to a module. Nothing here does I/O."""

from chapters.harnesses import (
    aider,
    claude_code,
    cline,
    codex,
    dsh,
    goose,
    mini,
    opencode,
    openhands,
    pi,
    qwen,
    smolagents,
)
from chapters.harnesses.base import Harness

# `chapters connect` lists them in this order.
HARNESSES: tuple[Harness, ...] = (
    pi.HARNESS,
    opencode.HARNESS,
    qwen.HARNESS,
    codex.HARNESS,
    claude_code.HARNESS,
    dsh.HARNESS,
    aider.HARNESS,
    mini.HARNESS,
    cline.HARNESS,
    smolagents.HARNESS,
    openhands.HARNESS,
    goose.HARNESS,
)
