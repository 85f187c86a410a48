"""Can a small model answer questions about details that have left a 2K window?

python -m tests.benchmarks.small_model [--scripted] [--cliff PATH] [--threads N]

With --scripted no model runs, and the figures say only whether each answer was in the prompt.
"""

import argparse
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.small_model_chat import HELD_OUT, TUNING, chat
from tests.support.chat import Harness, user
from tests.support.llama import LlamaServer
from tests.support.model import ModelServer
from tests.support.process import ServerProcess
from tests.support.proxy import Proxy

WINDOW = 2048
REPLY_TOKENS = 40
SETS = {"held out": HELD_OUT, "tuning": TUNING}


class Cliff(ServerProcess):
    """CliffCompaction, with a threshold that lets it keep about as much as the window can hold."""

    def __init__(self, program: str, upstream: str) -> None:
        super().__init__()
        self.words = [program, "serve", "--port", str(self.port), "--threshold", "1800"]
        self.words += ["--openai-upstream", upstream, "--anthropic-upstream", upstream]

    def command(self) -> list[str]:
        return self.words


def holds(text: str, value: str) -> bool:
    """Whether the value stands in the text whole, not in a range. A number may have a unit, and a date any order."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text)
    return all(re.search(rf"(?<!\w)(?<!\d[.-]){re.escape(word)}(?!\d|\.\d)", text, re.I) for word in value.split())


def harness_for(proxy: ServerProcess, model: ModelServer | None) -> Harness:
    harness = Harness(proxy.url, model, tools=None, stream=False, temperature=0, max_tokens=REPLY_TOKENS)
    harness.client.timeout = 1800
    return harness


def examine(name: str, harness: Harness, questions: Sequence[Sequence[str]]) -> int:
    """Each question is a branch from the same chat, so that none helps another and all share a prefix."""
    score = 0
    for question, answer, *look_alikes in questions:
        outcome = harness.ask([*chat(), user(question)])
        if not outcome.ok:
            right, shown = False, repr(outcome)
        elif harness.model:
            right, shown = holds(outcome.prompt_text, answer), outcome.prompt[-1]["content"].removeprefix(question)
        else:
            shown = outcome.text
            right = holds(shown, answer) and not any(holds(shown, other) for other in look_alikes)
        print(f"{name} | {'right' if right else 'WRONG'} | {question} | {shown!r}", flush=True)
        score += right
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scripted", action="store_true")
    parser.add_argument("--cliff", default=shutil.which("cliff"))
    parser.add_argument("--threads", default="1")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scripted = ModelServer(WINDOW, strict=False) if options.scripted else None
        server = stack.enter_context(scripted or LlamaServer("smol-1.7b", WINDOW, None, ["--threads", options.threads]))

        # One request takes in the whole chat. Both of our runs then start from that same view.
        with Proxy(server.url, folder / "on") as proxy, harness_for(proxy, scripted) as harness:
            assert harness.ask(chat()[:-1], max_tokens=1).ok
        shutil.copytree(folder / "on", folder / "off")
        proxies: dict[str, ServerProcess] = {
            "chapters": Proxy(server.url, folder / "on"),
            "recall off": Proxy(server.url, folder / "off", env={"CHAPTERS_EXCERPT_TOKENS": "0"}),
        }
        if options.cliff:
            proxies["CliffCompaction"] = Cliff(options.cliff, server.url)

        rows = []
        for name, proxy in proxies.items():
            with proxy, harness_for(proxy, scripted) as harness:
                scores = [f"{title} {examine(name, harness, each)}/{len(each)}" for title, each in SETS.items()]
            rows.append(f"{name}: {', '.join(scores)}")
        print("\n".join(rows))


if __name__ == "__main__":
    main()
