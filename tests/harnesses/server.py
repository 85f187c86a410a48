"""The scripted model server, choosing each reply from the request."""

from collections.abc import Callable

from tests.support.model import Generation, ModelServer, Visit
from tests.support.template import Json


class HarnessModel(ModelServer):
    """`answer` is given every request in Chat Completions form, and returns the assistant's message."""

    def __init__(self, answer: Callable[[Visit, Json], Json], window: int) -> None:
        # Several harnesses send consecutive user messages of their own, which a strict template would refuse.
        super().__init__(window=window, strict=False)
        self.answer = answer

    async def generate(self, visit: Visit, body: Json) -> Generation:
        self.script(self.answer(visit, body))
        return await super().generate(visit, body)
