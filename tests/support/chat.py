"""Builders for conversations, and a harness that sends them, so that a test reads as the conversation it checks."""

from __future__ import annotations

import contextlib
import json
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import httpx

from tests.support.dialects import PATHS, TRANSLATED
from tests.support.model import TEXT_FIELDS, ModelServer, Reply, Visit
from tests.support.template import Json, text_of


def system(text: Any) -> Json:
    return {"role": "system", "content": text}


def user(text: Any) -> Json:
    return {"role": "user", "content": text}


def says(text: str | None = "Done.", *calls: Json, **fields: Any) -> Json:
    return {"role": "assistant", "content": text, **fields} | ({"tool_calls": list(calls)} if calls else {})


def call(call_id: str, name: str, /, **arguments: Any) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def recalls(call_id: str = "recall001", /, **arguments: Any) -> Json:
    """A reply that only calls the hidden tool."""
    return says(None, call(call_id, "chapters_recall", **arguments))


def result(call_id: str, text: Any) -> Json:
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def tool(name: str, description: str, *arguments: str) -> Json:
    """The schema of a tool whose arguments are all required strings."""
    properties = {argument: {"type": "string"} for argument in arguments}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


SYSTEM = system("You are a coding agent. Work in small steps, and check each one.")
TOOLS = [
    tool("bash", "Run a shell command.", "command"),
    tool("read", "Read a file.", "path"),
    tool("write", "Write a file.", "path", "content"),
]


def log_text(seed: object, lines: int = 50, needle: str | None = None) -> str:
    """A dull log, the same for the same seed, with `needle` as an extra line in its middle."""
    pick = random.Random(str(seed))
    verbs, nouns = ("copied", "checked", "queued", "merged", "skipped"), ("batch", "table", "shard", "index", "page")
    rows = [
        f"INFO worker {pick.randrange(16)} {pick.choice(verbs)} {pick.choice(nouns)} {pick.randrange(100_000)} "
        f"in {pick.randrange(1000)} ms"
        for _ in range(lines)
    ]
    if needle is not None:
        rows.insert(lines // 2, needle)
    return "\n".join(rows)


def step(number: int, output: str | None = None, lines: int = 50) -> list[Json]:
    """A bash call, with the id `call{number}`, and its result."""
    asked = says(f"Checking part {number}.", call(f"call{number}", "bash", command=f"./check --part {number}"))
    return [asked, result(f"call{number}", log_text(number, lines) if output is None else output)]


def steps(count: int, start: int = 0, lines: int = 50) -> list[Json]:
    return [message for number in range(start, start + count) for message in step(number, lines=lines)]


@dataclass
class Outcome:
    """One request, as the harness and the scripted model each saw it.

    All but `raw`, `events` and `error` are in Chat Completions form, whatever the dialect.
    """

    status: int
    headers: Mapping[str, str]
    raw: bytes
    broken: bool = False  # The connection failed before the body ended.
    visits: list[Visit] = field(default_factory=list)
    dialect: str = "chat"

    def __repr__(self) -> str:
        return f"<Outcome {self.status}{' broken' * self.broken}, {len(self.rounds)} rounds: {self.raw[-500:]!r}>"

    @property
    def streamed(self) -> bool:
        return self.headers.get("content-type", "").startswith("text/event-stream")

    @property
    def events(self) -> list[Json]:
        """The stream's JSON events, or the whole body as the only one."""
        if not self.streamed:
            return [json.loads(self.raw)]
        data = [line[5:].strip() for line in self.raw.splitlines() if line.startswith(b"data:")]
        return [json.loads(one) for one in data if one and one != b"[DONE]"]

    @property
    def done(self) -> bool:
        if self.dialect in TRANSLATED:
            return any(event.get("type") in TRANSLATED[self.dialect].LAST_EVENTS for event in self.events[-1:])
        return self.raw.rstrip().endswith(b"[DONE]")

    @property
    def ok(self) -> bool:
        return self.status == 200 and not self.broken and self.error is None and (self.done or not self.streamed)

    @property
    def error(self) -> Json | None:
        return self._last("error")

    @property
    def usage(self) -> Json | None:
        return self._heard[2] if self._heard else self._last("usage")

    @property
    def finish(self) -> str | None:
        if self._heard:
            return self._heard[1]
        return next(
            (choice["finish_reason"] for choice in reversed(self._choices) if choice.get("finish_reason")), None
        )

    @property
    def message(self) -> Json:
        """The assistant message that a client would build, and send back in its history."""
        assert self.status == 200, self
        if self._heard:
            return self._heard[0]
        if not self.streamed:
            return self._choices[0]["message"]
        return assemble([choice.get("delta") or {} for choice in self._choices])

    @property
    def text(self) -> str:
        return text_of(self.message)

    @property
    def rounds(self) -> list[Visit]:
        """The requests for a reply that reached the model, refused ones included."""
        return [visit for visit in self.visits if visit.generation]

    @property
    def seen(self) -> Visit:
        """The last of them."""
        assert self.rounds, f"nothing reached the model: {self}"
        return self.rounds[-1]

    @property
    def prompt(self) -> list[Json]:
        return self.seen.messages

    @property
    def prompt_text(self) -> str:
        return "\n".join(map(text_of, self.prompt))

    @property
    def _heard(self) -> tuple[Json, str | None, Json | None] | None:
        return TRANSLATED[self.dialect].heard(self.events) if self.dialect in TRANSLATED else None

    @property
    def _choices(self) -> list[Json]:
        return [choice for event in self.events for choice in event.get("choices") or [] if choice["index"] == 0]

    def _last(self, key: str) -> Any:
        return next((event[key] for event in reversed(self.events) if event.get(key)), None)


def assemble(deltas: list[Json]) -> Json:
    texts: Json = {}
    calls: dict[int, Json] = {}
    for delta in deltas:
        texts |= {key: texts.get(key, "") + delta[key] for key in TEXT_FIELDS if delta.get(key)}
        for part in delta.get("tool_calls") or []:
            blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            entry = calls.setdefault(part["index"], blank)
            entry["id"] = part.get("id") or entry["id"]
            for key in ("name", "arguments"):
                entry["function"][key] += part.get("function", {}).get(key) or ""
    assert list(calls) == list(range(len(calls))), f"tool-call indexes have a gap: {list(calls)}"
    return says(texts.pop("content", None), *calls.values(), **texts)


class Harness:
    """A coding agent that resends its whole history to `url`. `model` is the scripted server behind it, if any.

    `fields` go into every request, and those given to a method into that one; None removes a field. Histories
    and fields are written in Chat Completions form, and sent in `dialect`: "chat", "messages" or "responses".
    """

    def __init__(
        self,
        url: str,
        model: ModelServer | None = None,
        api_key: str | None = "local",
        dialect: str = "chat",
        **fields: Any,
    ) -> None:
        self.dialect = dialect
        self.model = model
        self.fields = {"model": "local", "tools": TOOLS, "stream": True, "max_tokens": 4096} | fields
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {api_key}"} if api_key else {})
        no_pooling = httpx.Limits(max_keepalive_connections=0)  # Servers are restarted under us.
        self.client = httpx.Client(base_url=url, headers=headers, timeout=120, limits=no_pooling, trust_env=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def body(self, history: list[Json], **fields: Any) -> Json:
        body = self.fields | {"messages": history} | fields
        if body["stream"]:
            body.setdefault("stream_options", {"include_usage": True})
        body = {key: value for key, value in body.items() if value is not None}
        return TRANSLATED[self.dialect].request(body) if self.dialect in TRANSLATED else body

    def ask(self, history: list[Json], *replies: Reply | Json, headers: Json | None = None, **fields: Any) -> Outcome:
        """Send one request, to which the model gives `replies` in turn."""
        self._script(replies)
        return self.post(json.dumps(self.body(history, **fields)).encode(), headers)

    def play(self, history: list[Json], start: int = 0, **fields: Any) -> list[Outcome]:
        """Send the request before each assistant message in `history[start:]`, which the model then says.

        A history that does not end with an assistant message is at last sent whole. Every request must succeed.
        """
        ends = [end for end in range(start, len(history)) if history[end]["role"] == "assistant"]
        if history[-1]["role"] != "assistant":
            ends.append(len(history))
        outcomes = []
        for end in ends:
            replies = history[end : end + 1] if self.model else []
            outcomes.append(self.ask(history[:end], *replies, **fields))
            assert outcomes[-1].ok, f"the request with {end} messages failed: {outcomes[-1]}"
        return outcomes

    def recall(self, history: list[Json], **arguments: Any) -> str:
        """What the model is told when it calls the hidden tool after `history`."""
        outcome = self.ask(history, recalls(**arguments), says("Found."))
        assert outcome.ok, outcome
        assert outcome.message == says("Found."), f"the call was not hidden: {outcome}"
        return text_of(outcome.prompt[-1])

    @contextlib.contextmanager
    def open(self, history: list[Json], *replies: Reply | Json, **fields: Any) -> Iterator[httpx.Response]:
        """The response while it is still arriving. Leaving the block hangs up."""
        self._script(replies)
        with self.client.stream("POST", PATHS[self.dialect], content=json.dumps(self.body(history, **fields))) as live:
            yield live

    def post(self, content: bytes, headers: Json | None = None, path: str = "") -> Outcome:
        """Send exactly these bytes."""
        visits = self.model.visits if self.model else []
        earlier, received, broken = len(visits), bytearray(), False
        with self.client.stream("POST", path or PATHS[self.dialect], content=content, headers=headers) as response:
            try:
                for piece in response.iter_bytes():
                    received += piece
            except (httpx.RemoteProtocolError, httpx.ReadError):
                broken = True
        return Outcome(response.status_code, response.headers, bytes(received), broken, visits[earlier:], self.dialect)

    def _script(self, replies: tuple[Reply | Json, ...]) -> None:
        if self.model:
            self.model.script(*replies)
        else:
            assert not replies, "a real server cannot be scripted"
