"""The scripted model server, speaking all three dialects and choosing each reply from the request."""

from collections.abc import Callable, Iterable

from aiohttp import web

from tests.harnesses import dialects
from tests.support.model import CURRENT_VISIT, Generation, ModelServer, Visit, event
from tests.support.template import Json


class HarnessModel(ModelServer):
    """`answer` is given every request in Chat Completions form, and returns the assistant's message."""

    def __init__(self, answer: Callable[[Visit, Json], Json], window: int) -> None:
        routes = [
            web.post("/v1/messages", self.messages),
            web.post("/v1/messages/count_tokens", self.count_tokens),
            web.post("/v1/responses", self.responses),
        ]
        # Several harnesses send consecutive user messages of their own, which a strict template would refuse.
        super().__init__(window=window, strict=False, routes=routes)
        self.answer = answer

    async def generate(self, visit: Visit, body: Json) -> Generation:
        self.script(self.answer(visit, body))
        return await super().generate(visit, body)

    async def count_tokens(self, _: web.Request) -> web.Response:
        return web.json_response({"input_tokens": self.count(dialects.from_messages(CURRENT_VISIT.get().body))})

    async def messages(self, request: web.Request) -> web.StreamResponse:
        return await self._serve(request, dialects.from_messages, dialects.to_message, dialects.message_events)

    async def responses(self, request: web.Request) -> web.StreamResponse:
        return await self._serve(request, dialects.from_responses, dialects.to_response, dialects.response_events)

    async def _serve(
        self,
        request: web.Request,
        to_chat: Callable[[Json], Json],
        from_chat: Callable[[Json], Json],
        events: Callable[[Json], Iterable[Json]],
    ) -> web.StreamResponse:
        visit = CURRENT_VISIT.get()
        made = await self.generate(visit, to_chat(visit.body))
        completion = {
            "id": f"reply{len(self.generations)}",
            "created": 1,
            "model": visit.body["model"],
            "choices": [{"message": made.message}],
            **self._usage(visit),
        }
        reply = from_chat(completion)
        if not visit.body.get("stream"):
            return await self.send(request, made.reply, reply)
        return await self.send(request, made.reply, [f"event: {one['type']}\n{event(one)}" for one in events(reply)])
