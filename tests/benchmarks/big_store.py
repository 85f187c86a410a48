"""Builds a large store quickly, with no server: `python -m tests.benchmarks.big_store DIR [MESSAGES]`.

Its text is cut from the Python standard library's source, so that words are as common or rare as in real code.
Messages, chapters, artifacts and the search index are written by the product's own code. It has no views or usage.
"""

from __future__ import annotations

import random
import sys
import sysconfig
from functools import cache
from pathlib import Path

from chapters import codec
from chapters.conversation.identity import History, Scope
from chapters.dialects import DIALECTS
from chapters.search import index
from chapters.store import chapters, lineage
from chapters.store.database import Store
from chapters.window.view import Chapter
from tests.support.chat import call, result, says, user
from tests.support.template import Json

PROJECTS = ("alpha", "beta", "gamma", "delta")
CHAPTER = 40  # messages


def needle(conversation: int) -> str:
    """An identifier that occurs once in the store, in that conversation's first result."""
    return f"quokkaLimit{conversation}_exceeded"


def build(root: Path, messages: int = 100_000, each: int = 1000, indexed: bool = True) -> list[str]:
    """Fill a store with conversations of `each` messages, spread over PROJECTS, and return their ids."""
    store = Store(root)
    ids = []
    for number in range(max(1, messages // each)):
        scope = Scope(store.owner("local"), PROJECTS[number % len(PROJECTS)], "chat")
        history = add(store, scope, transcript(number, min(each, messages)))
        ids.append(history.conversation)
    if indexed:
        index.catch_up(store)
    return ids


def add(store: Store, scope: Scope, items: list[Json], chapter: int = CHAPTER) -> History:
    """Store a Chat Completions history, with all but its last messages in chapters."""
    sent = [message for _, message in DIALECTS["chat"].read(list(map(codec.dumps, items)))]
    history = lineage.identify(store, History(scope), sent, 3)
    written = [
        Chapter(
            history.keys[last - 1].hex(), number, last - chapter + 1, last, history.conversation, 8000, f"Part {number}"
        )
        for number, last in enumerate(range(chapter, len(sent), chapter), 1)
    ]
    chapters.save(store, history, written)
    return history


def transcript(seed: int, length: int) -> list[Json]:
    """Turns of 20 messages. Most results are a screenful, and one in a hundred is a long file."""
    pick, lines = random.Random(seed), _source()

    def cut(count: int) -> str:
        start = pick.randrange(len(lines) - count)
        return "\n".join(lines[start : start + count])

    items = []
    while len(items) < length:
        items.append(user(f"Task {seed}.{len(items)}: look at {cut(2).strip()}"))
        for _ in range(9):
            name = f"call{len(items)}"
            output = cut(800 if pick.random() < 0.01 else pick.randrange(5, 60))
            planted = f"\nerror: {needle(seed)}" if len(items) == 1 else ""
            items += [says(cut(1), call(name, "bash", command=f"grep -n {cut(1)!r}")), result(name, output + planted)]
        items.append(says(cut(4)))
    return items[:length]


@cache
def _source() -> list[str]:
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        *library.glob("*.py"),
        *(file for name in ("asyncio", "email", "xml") for file in library.glob(f"{name}/**/*.py")),
    ]
    return [line for file in sorted(files) for line in file.read_text("utf-8").splitlines() if line.strip()]


if __name__ == "__main__":
    print(f"{len(build(Path(sys.argv[1]), *map(int, sys.argv[2:])))} conversations")
