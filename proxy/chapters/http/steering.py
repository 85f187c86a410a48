"""Steering over HTTP: commands, messages to a conversation, and deciding on rules."""

import asyncio
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from chapters import codec
from chapters.errors import ChaptersError
from chapters.features.steering import messages, table
from chapters.features.steering.context import owner_context
from chapters.features.steering.state import Outcome
from chapters.http.body import read_body
from chapters.http.routing import engine_of
from chapters.store import rules

_LARGEST_ARGUMENTS = 1 << 20


async def _steer(request: Request) -> Response:
    engine, arguments, path = engine_of(request), await _arguments(request), request.path_params

    def run() -> Outcome:
        context = owner_context(engine.store, engine.settings, path["conversation"])
        return table.run(context, path["verb"], arguments)

    return _reported(await asyncio.to_thread(run))


async def _send(request: Request) -> Response:
    store, text = engine_of(request).store, (await _arguments(request)).get("text", "")
    return _reported(await asyncio.to_thread(messages.deliver, store, request.path_params["conversation"], text))


def _rules(request: Request) -> Response:
    return _json([rule.described() for rule in rules.listed(engine_of(request).store)])


def _approve(request: Request) -> Response:
    engine = engine_of(request)
    return _json(rules.approve(engine.store, request.path_params["rule"], engine.settings.rules_tokens).described())


def _revoke(request: Request) -> Response:
    return _json(rules.revoke(engine_of(request).store, request.path_params["rule"]).described())


async def _arguments(request: Request) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        given = codec.loads(await read_body(request, _LARGEST_ARGUMENTS) or b"{}")
        if isinstance(given, dict) and all(isinstance(value, str) for value in given.values()):
            return given
    raise ChaptersError('The body is a JSON object of strings, such as {"text": "Hello."}.')


def _reported(outcome: Outcome) -> Response:
    return _json({"receipt": outcome.receipt, **outcome.data})


def _json(value: object) -> Response:
    return Response(codec.dumps(value), media_type="application/json")


ROUTES = [
    Route("/chapters/steer/{conversation}/{verb}", _steer, methods=["POST"]),
    Route("/chapters/send/{conversation}", _send, methods=["POST"]),
    Route("/chapters/rules", _rules),
    Route("/chapters/rules/{rule}/approve", _approve, methods=["POST"]),
    Route("/chapters/rules/{rule}/revoke", _revoke, methods=["POST"]),
]
