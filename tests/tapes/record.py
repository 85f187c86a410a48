"""Records `tapes/` again from a real llama-server: `python -m tests.tapes.record`."""

import tempfile
from pathlib import Path

from tests.support.chat import SYSTEM, Harness, Outcome, log_text, result, system, user
from tests.support.dialects import PATHS
from tests.support.llama import CALL_BASH, CALL_RECALL, PLAIN_TEXT, LlamaServer
from tests.support.proxy import CHECKOUT, Proxy

TAPES = CHECKOUT / "tapes"
QUESTIONS = "What is the capital of France?", "And of Italy?"


def questions(url: str, dialect: str) -> list[Outcome]:
    """Two turns with no tools."""
    history, outcomes = [system("Answer in one sentence.")], []
    with Harness(url, dialect=dialect, tools=None, temperature=0, max_tokens=24) as harness:
        for question in QUESTIONS:
            outcomes.append(harness.ask([*history, user(question)]))
            history += [user(question), outcomes[-1].message]
    return outcomes


def agent(url: str) -> list[Outcome]:
    """A tool loop that brings about a deferral, continuations and a recall in a window of 4,096 tokens."""
    history, outcomes = [SYSTEM, user("Find out why the export fails.")], []
    with Harness(url) as harness:
        for number in range(10):
            outcomes.append(harness.ask(history, **CALL_BASH))
            output = log_text(number, 400, "ERROR export lost shard 7") if number == 1 else log_text(number, 30)
            history += [outcomes[-1].message, result(outcomes[-1].message["tool_calls"][0]["id"], output)]
        outcomes.append(harness.ask(history, **PLAIN_TEXT))
        history += [outcomes[-1].message, user("Which shard was it?")]
        return [*outcomes, harness.ask(history, **CALL_RECALL)]


def record(server: LlamaServer, name: str, converse) -> None:
    tape = TAPES / f"{name}.tape"
    tape.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as store, Proxy(server.url, Path(store), "--record", tape) as proxy:
        assert all(outcome.ok for outcome in converse(proxy.url)), proxy.log()
    print(f"{tape.name}: {tape.stat().st_size:,} bytes")


if __name__ == "__main__":
    with LlamaServer("smol", window=2048, template=None) as smol:
        for dialect in PATHS:
            record(smol, f"smollm2-{dialect}", lambda url, dialect=dialect: questions(url, dialect))
    with LlamaServer(window=4096) as tiny:
        record(tiny, "tiny-agent", agent)
