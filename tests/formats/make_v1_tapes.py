"""Record version 1 tapes with the release that wrote them, and keep what the harness sent and got beside each.

python -m tests.formats.make_v1_tapes PATH_OF_CHAPTERS_0.1.0
"""

import json
import sys
import tempfile
from pathlib import Path

import zstandard

from tests.server.story import picture
from tests.support.chat import SYSTEM, Harness, call, log_text, recalls, result, says, step, steps, system, user
from tests.support.dialects import PATHS
from tests.support.model import ModelServer, cut_short, fails, fails_midway
from tests.support.proxy import Proxy
from tests.tapes.record import agent

FOLDER = Path(__file__).with_name("v1")
TOKEN = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Rp0SyAeUiO"


class Released(Proxy):
    def command(self):
        del self.env["PYTHONPATH"]
        return [sys.argv[1], *super().command()[3:]]


def noting(calls):
    """Have every harness add its requests and their replies to `calls`."""

    def post(harness, content, *rest, post=Harness.post):
        outcome = post(harness, content, *rest)
        calls.append([PATHS[harness.dialect], content.decode(), outcome.status, outcome.raw.decode()])
        return outcome

    Harness.post = post


def every_form(harness):
    """A conversation in which the proxy shortens, adds and hides in each way that it had."""
    listing = "\n".join(f"{number:6}\tvalue_{number} = compute({number})" for number in range(1, 140))
    coloured = "\n".join(f"\x1b[32m\x1b[1mok\x1b[0m \x1b[2mcase {number}\x1b[0m" for number in range(40))
    history = [system("You are a coding agent.\nToday's date is 2026-03-01."), user(f"Check it with {TOKEN}.")]
    history += [
        *step(1, log_text(1, 900, "INFO the harbour gateway code is 7")),
        *step(2, log_text(2, 20)),
        *step(3, log_text(2, 20)),
    ]
    history += [*step(4, coloured), says(None, call("r", "read", path="a.py")), result("r", listing)]
    history += [says("Saving.", call("w", "write", path="b.py", content=log_text("w", 900))), result("w", "Saved.")]
    history += [*step(5, 'secret_key = "dev-only-1234"\nhalf an emoji \ud83d'), *steps(6, start=6)]
    harness.play(history)
    history += [harness.ask(history, says("Looking.", call("h", "chapters_recall", query="shard")), says("7.")).message]
    history += [user([{"type": "text", "text": "Which shard was lost, says the ERROR?"}, picture(1)[0]])]
    both = says(None, call("h2", "chapters_recall", ref="m3"), call("b", "bash", command="ls"))
    history += [harness.ask(history, both).message, result("b", "a.py")]
    history[0] = system("You are a coding agent.\nToday's date is 2026-03-02.")
    history += [harness.ask(history, says("Done."), stream=False).message]
    history += [user(f"::chapters save checks m{len(history) - 4}-m{len(history) - 1}")]
    history += [harness.ask(history).message, user("Go on.")]
    history += [harness.ask(history, *(recalls(f"r{n}", ref=f"m{n + 1}") for n in range(8))).message, user("More.")]
    history += [harness.ask(history, fails(400, "the request exceeds the available context size"), says()).message]
    later = [*history, user("Again."), *steps(7, start=20), says(), user("What is the harbour gateway code?")]
    harness.play(later, len(history))

    hello, long = [SYSTEM, user("Say hello.")], says("A reply that is long enough to come in several pieces.")
    for reply in (fails(500, "Out of memory"), fails_midway(long, "Broken"), cut_short(long), long):
        harness.ask(hello, reply)


def keep(calls, name):
    (FOLDER / f"{name}.json.zst").write_bytes(zstandard.compress(json.dumps(calls).encode(), 19))
    calls.clear()


if __name__ == "__main__":
    noting(noted := [])
    for dialect in PATHS:
        tape = FOLDER / f"every-form-{dialect}.tape"
        tape.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory() as store, ModelServer(8192) as model:
            with Released(model.url, Path(store), "--record", tape) as proxy:
                every_form(Harness(proxy.url, model, dialect=dialect))
            keep(noted, tape.stem)
    with tempfile.TemporaryDirectory() as store:
        with Released("http://127.0.0.1:1", Path(store), "--replay", FOLDER / "tiny-agent.tape") as proxy:
            assert all(outcome.ok for outcome in agent(proxy.url))
        keep(noted, "tiny-agent")
