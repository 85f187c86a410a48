"""The ways in to steering that the server offers: a chat message, the hidden tool, and HTTP."""

import asyncio
import re
from contextlib import suppress

from aiohttp import web

from chapters import codec
from chapters.conversation.commands import RECEIPT
from chapters.engine.intake import HarnessRequest
from chapters.engine.services import SERVICES, Services
from chapters.errors import ChaptersError, StoreError
from chapters.features.steering import messages, table
from chapters.features.steering.context import CommandContext, owner_context
from chapters.features.steering.state import Outcome
from chapters.http import guards
from chapters.http.body import read_body
from chapters.http.writer import ResponseWriter
from chapters.store import rules
from chapters.window.view import View

_LARGEST_ARGUMENTS = 1 << 20
_ASKS_FOR_TITLE = re.compile(r"\btitle generator\b|\b(?:generate|write|create|provide)\b[^.\n]{0,60}\btitle\b", re.I)


def setup(app: web.Application) -> None:
    app.router.add_post("/chapters/steer/{conversation}/{verb}", _steer)
    app.router.add_post("/chapters/send/{conversation}", _send)
    app.router.add_get("/chapters/rules", _rules)
    app.router.add_post("/chapters/rules/{rule}/{verb:approve|revoke}", _decide_rule)


async def answer_command(
    services: Services,
    arrival: HarnessRequest,
    view: View | None,
    line: str,
    outlet: ResponseWriter,
    headers: dict[str, str],
) -> web.StreamResponse:
    """Reply to a `::chapters` message. The model is not asked, and need not be running."""
    request = arrival.request
    if _is_title_request(arrival):
        text = "A chapters command"
    else:
        view = view or View(request.header)
        window = view.gauge.window
        if not window:
            with suppress(ChaptersError):
                window = (await services.backend.model(request.model, headers)).window
        context = CommandContext(services.store, services.settings, arrival.history, view, window, "chat")
        text = f"{RECEIPT} {await asyncio.to_thread(receipt, context, line)}"
    relay = arrival.dialect.relay(request, ())
    body = relay.say(text) + relay.finish()
    return await outlet.end_stream(body) if request.stream else outlet.whole(body)


def receipt(context: CommandContext, line: str) -> str:
    """A refusal is an answer too: an HTTP error would only make the harness try again."""
    try:
        if not context.history.durable:
            raise StoreError("The store cannot be written.")
        return table.run_line(context, line).receipt
    except ChaptersError as error:
        return f"Nothing was changed. {error}"


def _is_title_request(arrival: HarnessRequest) -> bool:
    """Harnesses have a conversation named by repeating its first message under another system prompt."""
    header, history = arrival.request.header, arrival.history.messages
    if header.tools or any(message.role == "assistant" for message in history):
        return False
    return any(_ASKS_FOR_TITLE.search(text[:2000]) for text in (header.text, *(m.text for m in history[:-1])))


async def _steer(request: web.Request) -> web.Response:
    services, arguments, path = request.app[SERVICES], await _arguments(request), request.match_info

    def run() -> Outcome:
        context = owner_context(services.store, services.settings, path["conversation"])
        return table.run(context, path["verb"], arguments)

    return _reported(await asyncio.to_thread(run))


async def _send(request: web.Request) -> web.Response:
    store, text = request.app[SERVICES].store, (await _arguments(request)).get("text", "")
    return _reported(await asyncio.to_thread(messages.deliver, store, request.match_info["conversation"], text))


async def _rules(request: web.Request) -> web.Response:
    listed = await asyncio.to_thread(rules.listed, request.app[SERVICES].store)
    return web.json_response([rule.described() for rule in listed])


async def _decide_rule(request: web.Request) -> web.Response:
    # A model with a fetch tool can post here, but only a browser says that the dashboard's own page asked.
    if not guards.is_from_own_page(request):
        raise ChaptersError("Rules are approved on the dashboard, or with `chapters rule approve`.", 403, "forbidden")
    services, name = request.app[SERVICES], request.match_info["rule"]
    if request.match_info["verb"] == "approve":
        rule = await asyncio.to_thread(rules.approve, services.store, name, services.settings.rules_tokens)
    else:
        rule = await asyncio.to_thread(rules.revoke, services.store, name)
    return web.json_response(rule.described())


async def _arguments(request: web.Request) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        given = codec.loads(await read_body(request, _LARGEST_ARGUMENTS) or b"{}")
        if isinstance(given, dict) and all(isinstance(value, str) for value in given.values()):
            return given
    raise ChaptersError('The body is a JSON object of strings, such as {"text": "Hello."}.')


def _reported(outcome: Outcome) -> web.Response:
    return web.json_response({"receipt": outcome.receipt, **outcome.data})
