"""What llama-server's chat template does to the cache. Rendering a prompt touches no slot."""

import re
import time
from collections.abc import Sequence

from chapters import codec
from chapters.backends.model import Model
from chapters.conversation.message import Message
from chapters.dialects.base import Prompt
from chapters.dialects.chat import prompt_fields
from chapters.errors import ServerError
from chapters.usage.doctor.check import TOOL_NAME, Check, header, step, turn
from chapters.usage.miss import REMEDIES, Cause

_OTHER_TEMPLATE = "start llama-server with --jinja, and with --chat-template-file if the model's own has no tools"


async def check_template(model: Model) -> list[Check]:
    async def render(messages: Sequence[Message]) -> str:
        fields = prompt_fields(Prompt(header("You keep the books.", tools=True), messages))
        return await model.server.render(model.api, fields | {"model": codec.dumps(model.name)})

    opening = [Message("user", "Check the ledgers.")]
    working = [*opening, *step(1, reasoning="Sales come first.")]
    try:
        prompts = [await render(each) for each in (opening, working, working + step(2), working + turn("Next."))]
    except ServerError as error:
        return [Check("template", "fail", f"it refuses a conversation with tool calls: {error}", _OTHER_TEMPLATE)]
    return judge(*prompts)


def judge(opening: str, working: str, next_step: str, next_turn: str) -> list[Check]:
    """The prompts for a first request, for a step, and for that step followed by another or by a new turn."""
    checks = [Check("template", "ok", "it takes tools, and the shape of a continuation")]
    if TOOL_NAME not in opening:
        checks = [Check("template", "warn", "it does not show the model its tools", _OTHER_TEMPLATE)]
    settled = working.rpartition(step(1)[-1].text)[0]  # what follows is the opening of the reply
    for name, later in (("step", next_step), ("turn", next_turn)):
        if later.startswith(settled):
            checks.append(Check(f"new {name}", "ok", "earlier text stays as it is"))
        else:
            finding = f"the template rewrites earlier text, so each new {name} reads the last one again"
            checks.append(Check(f"new {name}", "warn", finding, REMEDIES[Cause.TEMPLATE]))
    if re.search(rf"\b{time.strftime('%Y-%m-%d')}\b|\b{time.strftime('%d %b %Y')}\b", opening):
        checks.append(Check("date", "warn", "the template writes today's date, so the cache is lost at midnight"))
    return checks
