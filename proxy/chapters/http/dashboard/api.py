"""The dashboard's data. Each route is a blocking function from the services and the URL's values to JSON."""

import asyncio
import json
from collections.abc import Callable, Mapping

from aiohttp import web

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, artifact_id
from chapters.engine.services import SERVICES, Services
from chapters.errors import ChaptersError
from chapters.features.steering import table
from chapters.recall import references
from chapters.recall import tool as recall
from chapters.store import catalog, lineage
from chapters.store.views import Views
from chapters.usage import report
from chapters.usage.summary import Selection, summarise
from chapters.window.view import Entry

Values = Mapping[str, str]
Answer = Callable[[Services, Values], object]

_LISTED, _CHARTED, _HITS = 300, 240, 50
_PAGE = 40_000  # characters
_OWN_TOOLS = {tool.name: tool for tool in (recall.TOOL, table.TOOL)}

routes = web.RouteTableDef()


def route(method: str, path: str) -> Callable[[Answer], Answer]:
    def register(answer: Answer) -> Answer:
        @routes.route(method, f"/chapters/api/{path}")
        async def handle(request: web.Request) -> web.Response:
            services, values = request.app[SERVICES], {**request.query, **request.match_info}
            text = await asyncio.to_thread(lambda: json.dumps(answer(services, values), default=vars))
            return web.json_response(text=text)

        return answer

    return register


@route("GET", "conversations")
def _conversations(services: Services, _: Values) -> Json:
    found = catalog.conversations(services.store, services.settings.project)
    return {"conversations": found[:_LISTED], "total": len(found)}


@route("GET", "conversations/{id}")
def _conversation(services: Services, values: Values) -> Json:
    """With the latest requests, or those before the request `before`."""
    store, conversation = services.store, _find(services, values["id"])
    before = _number(values, "before") or 1 << 62
    requests = report.latest(store, _CHARTED + 1, "conversation = ? AND id < ?", [conversation.id, before])
    return {
        "conversation": conversation,
        "summary": summarise(store, Selection(conversation=conversation.id)),
        "requests": [request.as_json() for request in requests[-_CHARTED:]],
        "has_earlier": len(requests) > _CHARTED,
    }


@route("GET", "conversations/{id}/contents")
def _contents(services: Services, values: Values) -> Json:
    past = catalog.past(services.store, _find(services, values["id"]).id)
    numbers = {key: number for number, key in enumerate(past.history.keys, 1)}
    artifacts = [
        {"ref": artifact_id(sha), "number": numbers[key], "mime": mime, "size": size}
        for sha, key, mime, size in services.store.all("SELECT sha, key, mime, size FROM artifacts")
        if key in numbers
    ]
    return {"chapters": past.chapters, "artifacts": sorted(artifacts, key=lambda each: each["number"])}


@route("GET", "conversations/{id}/text")
def _text(services: Services, values: Values) -> Json:
    """One page of what `ref` leads to: the one numbered `page`, or else the one that holds `line` and `column`."""
    past = catalog.past(services.store, _find(services, values["id"]).id)
    target = references.resolve(past, values.get("ref", ""))
    text = target.text(past)
    lines_before = text.split("\n", max(_number(values, "line") - 1, 0))[:-1]
    offset = sum(map(len, lines_before)) + len(lines_before) + _number(values, "column")
    pages = max(1, -(-len(text) // _PAGE))
    page = min(_number(values, "page") or offset // _PAGE + 1, pages)
    start = (page - 1) * _PAGE
    shown = {"text": text[start : start + _PAGE], "line": text.count("\n", 0, start) + 1}
    return {"ref": target.ref, "warning": target.warning, "page": page, "pages": pages, **shown}


@route("GET", "search")
def _search(services: Services, values: Values) -> list[Json]:
    """The whole store, or the past of the `conversation` as recall sees it."""
    if not (query := values.get("query", "").strip()):
        return []
    if name := values.get("conversation"):
        found = catalog.search_in(services.store, _find(services, name).id, query, _HITS)
    else:
        found = catalog.search(services.store, query, _HITS, services.settings.project)
    return [vars(hit) | {"conversation": hit.source.conversation, "ref": f"m{hit.source.number}"} for hit in found]


@route("GET", "requests/{id}/view")
def _view(services: Services, values: Values) -> Json:
    store = services.store
    # The messages may have moved to a branch since, so the request's own conversation is not asked.
    row = store.one(
        "SELECT view, added_tools, m.conversation FROM requests r JOIN views v ON v.id = view"
        " JOIN messages m USING (key) WHERE r.id = ?",
        [_number(values, "id")],
    )
    if not row:
        raise ChaptersError("No view is stored for this request. In shadow mode the server gets the history.", 404)
    history = lineage.load(store, _find(services, row["conversation"]).id)
    view = Views(store).load(row["view"])  # not the proxy's own, whose memory is for live conversations
    return {
        "system": view.header.text,
        "tools": list(map(codec.loads, view.header.tools)),
        "added_tools": [_OWN_TOOLS.get(name, name) for name in row["added_tools"].split()],
        "messages": [_shown(entry, entry.message(history.messages)) for entry in view.entries],
    }


def _shown(entry: Entry, message: Message) -> Json:
    return {"number": entry.number, "form": entry.form, "role": message.role, "text": message.document}


def _find(services: Services, name: str) -> catalog.Conversation:
    return catalog.find(services.store, name, services.settings.project)


def _number(values: Values, name: str) -> int:
    text = values.get(name) or "0"
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ChaptersError(f"{name} must be a whole number, of up to 15 digits.")
    return int(text)
