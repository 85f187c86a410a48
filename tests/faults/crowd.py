"""Many agents at once, and a model server that costs almost nothing, both in the caller's event loop.

Each agent writes its own mark into every message, and checks each prompt that the server gets on its behalf: no other
mark is in it, it extends the one before until a continuation, and a request that is sent again gets the same prompt.
"""

from __future__ import annotations

import asyncio
import random
import re
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

import aiohttp
import msgspec
from aiohttp import web

from tests.support.chat import SYSTEM, TOOLS, call, log_text, recalls, result, says, user
from tests.support.model import DONE, event
from tests.support.template import Json

WINDOW = 8192
_MARK = re.compile(rb"mark\d+x")
_OPENING = b'{"model":"local","stream":true,"tools":%b,"messages":[' % msgspec.json.encode(TOOLS)
_SMALL, _LARGE = [log_text(seed, 8) for seed in range(50)], log_text(0, 500)


class Agent:
    """Mostly small steps; now and then a result that must be deferred, a recall, or a new turn."""

    def __init__(self, crowd: Crowd, number: int) -> None:
        self.mark = f"mark{number}x"
        self.history = [msgspec.json.encode(each) for each in (SYSTEM, user(f"Fix the export of {self.mark}."))]
        self.requests = 0
        self._crowd = crowd
        self._pick = random.Random(number)
        self._settled: list[Json] = []  # the last prompt of the last request that was answered
        self._rounds: list[list[Json]] = []
        self._plan()

    async def step(self, url: str) -> None:
        """One request. If it fails, the next step sends it again."""
        self._rounds = []
        body, headers = _OPENING + b",".join(self.history) + b"]}", {"x-agent": self.mark}
        async with self._crowd.session.post(f"{url}/v1/chat/completions", data=body, headers=headers) as response:
            heard = await response.read()
        assert response.status == 200, heard
        assert heard.endswith(DONE.encode()), heard
        assert set(_MARK.findall(heard)) == {self.mark.encode()}, f"{self.mark} got another's reply"
        assert not self._crowd.faults, self._crowd.faults
        self.history += map(msgspec.json.encode, (self._reply, self._next))
        self._settled = self._rounds[-1]
        self.requests += 1
        self._plan()

    def answer(self, body: bytes) -> Json:
        """What the model says to this prompt."""
        prompt, faults = msgspec.json.decode(body)["messages"], self._crowd.faults
        if set(_MARK.findall(body)) != {self.mark.encode()}:
            faults.append(f"{self.mark}: another conversation's text is in its prompt")
        if len(body) // 4 >= WINDOW:
            faults.append(f"{self.mark}: the prompt does not fit")
        if not self._rounds:
            continued = prompt[1:2] != self._settled[1:2]
            if not continued and prompt[: len(self._settled)] != self._settled:
                faults.append(f"{self.mark}: request {self.requests} rewrote the view")
            if self._attempt not in (None, prompt):
                faults.append(f"{self.mark}: request {self.requests} got another view when it was sent again")
            self._crowd.repeats += self._attempt is not None
            self._attempt = prompt
        self._rounds.append(prompt)
        return recalls(query=r"/mark\d+x/") if self._recalls and len(self._rounds) == 1 else self._reply

    def _plan(self) -> None:
        chance, name = self._pick.random() / self._crowd.eventful, f"call{self.requests}"
        self._attempt: list[Json] | None = None
        self._recalls = 0.01 <= chance < 0.02
        if 0.02 <= chance < 0.04:
            self._reply, self._next = says(f"{self.mark} is done."), user(f"What did worker 3 do for {self.mark}?")
        else:
            output = f"{self.mark} part {self.requests}\n{_LARGE if chance < 0.01 else self._pick.choice(_SMALL)}"
            self._reply = says(f"On with {self.mark}.", call(name, "bash", command=f"./check {self.requests}"))
            self._next = result(name, output)


class Crowd:
    """`eventful` multiplies the share of steps that are not small. `repeats` counts the prompts that came again."""

    def __init__(self, session: aiohttp.ClientSession, eventful: float) -> None:
        self.session = session
        self.eventful = eventful
        self.url = ""
        self.faults: list[str] = []
        self.repeats = 0
        self._agents: dict[str, Agent] = {}

    def agent(self) -> Agent:
        agent = Agent(self, len(self._agents))
        self._agents[agent.mark] = agent
        return agent

    async def complete(self, request: web.Request) -> web.Response:
        body = await request.read()
        said = self._agents[request.headers["x-agent"]].answer(body)
        calls = [{"index": 0, **each} for each in said.get("tool_calls", ())]
        deltas = [{"role": "assistant", "content": said["content"]}, *([{"tool_calls": calls}] if calls else [])]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}]})
        chunks.append({"choices": [], "usage": {"prompt_tokens": len(body) // 4, "completion_tokens": 30}})
        return web.Response(text="".join(map(event, chunks)) + DONE, content_type="text/event-stream")

    async def models(self, _: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": "local"}]})


@asynccontextmanager
async def gathered(eventful: float = 1) -> AsyncIterator[Crowd]:
    async with aiohttp.ClientSession(headers={"authorization": "Bearer local"}) as session:
        crowd, app = Crowd(session, eventful), web.Application(client_max_size=1 << 24)
        app.add_routes([web.post("/v1/chat/completions", crowd.complete), web.get("/v1/models", crowd.models)])
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        crowd.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield crowd
        finally:
            await runner.cleanup()


async def together(*jobs: Awaitable[None], seconds: float) -> None:
    await asyncio.wait_for(asyncio.gather(*jobs), seconds)
