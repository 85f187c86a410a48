"""How long choosing excerpts takes in a history of about a million tokens: python -m tests.benchmarks.excerpts"""

import sysconfig
import time
from pathlib import Path

from chapters.conversation.weight import weigh
from chapters.search.passages import passages_for

REQUESTS = [
    "Thanks!",
    "Rename the helper and run the tests.",
    "What was the default timeout of the SMTP connection?",
    "Which function returns the file object when the value of the error is None, and is the class a list or a string?",
]


def history() -> list[tuple[int, str]]:
    """Python's own library, read 8,000 characters at a time."""
    messages, tokens = [], 0
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"), reverse=True):
        text = path.read_text(encoding="utf-8")
        messages += [text[start : start + 8000] for start in range(0, len(text), 8000)]
        if (tokens := tokens + weigh(text)) > 1_000_000:
            break
    print(f"{len(messages):,} messages, about {tokens:,} tokens")
    return list(enumerate(messages, 1))


if __name__ == "__main__":
    documents = history()
    for request in REQUESTS:
        began = time.process_time()
        found = passages_for(request, documents)
        print(f"{(time.process_time() - began) * 1000:5.0f} ms of CPU, {len(found)} passages: {request}")
