"""The demo's conversation. An agent looks into a failed test run, and reads this package's own source to do it."""

import random
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

from chapters import codec
from chapters.conversation.message import Message, PromptHeader, Tool, ToolCall
from chapters.dialects.chat import write_message, write_tool
from chapters.features.transcripts.transcript import Transcript
from chapters.window.wording import RECALL_TOOL

SEED = "58213-heron"
QUESTION = "Which seed did last night's run use? I want to run it again."
ANSWER = f"It used the seed {SEED}."
LOOKUP = Message("assistant", calls=(ToolCall("lookup001", RECALL_TOOL, '{"query": "shuffled with seed"}'),))

_SYSTEM = "You are a coding agent. Read before you judge, and say plainly what you found."
_TASK = (
    "Last night's soak test of the proxy failed. Read its log, then review the code that decides what stays in view."
)
_MODULES, _LINES = 14, 100


def story() -> Transcript:
    """Its last message is the answer to `QUESTION`, which the model gives after making `LOOKUP`."""
    tool = Tool("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
    header = PromptHeader((write_message(Message("system", _SYSTEM)),), (write_tool(tool),))
    return Transcript("the demo", header, [replace(message, wire=write_message(message)) for message in _messages()])


def _messages() -> Iterator[Message]:
    yield Message("user", _TASK)
    yield from _read(0, "I'll start with the log.", "logs/soak.log", _log())
    modules = sorted(
        (path for path in files("chapters.window").iterdir() if path.is_file() and path.name[0] != "_"),
        key=lambda p: p.name,
    )
    for number, module in enumerate(modules[:_MODULES], 1):
        opening = "The disk filled up near the end. Now the code, starting with" if number == 1 else "Next,"
        text = "\n".join(module.read_text(encoding="utf-8").splitlines()[:_LINES])
        yield from _read(number, f"{opening} {module.name}.", f"chapters/window/{module.name}", text)
    yield Message("assistant", "The run failed because its disk filled up. None of the code I read writes to disk.")
    yield Message("user", QUESTION)
    yield Message("assistant", ANSWER)


def _read(number: int, words: str, path: str, text: str) -> Iterator[Message]:
    call = ToolCall(f"read{number:05}", "read", codec.dumps({"path": path}).decode())
    yield Message("assistant", words, (call,))
    yield Message("tool", text, call_id=call.id)


def _log() -> str:
    pick = random.Random(0)
    lines = [f"INFO request {n} answered in {pick.randrange(40, 900)} ms by worker {n % 4}" for n in range(1, 2001)]
    lines[1136] = f"INFO conversations shuffled with seed {SEED}"
    return "\n".join([*lines, "ERROR cannot write the store: No space left on device"])
