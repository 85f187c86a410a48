"""The dashboard's data. Each route is a blocking function from the engine and the URL's values to JSON."""

import json
from collections.abc import Callable, Mapping

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, artifact_id
from chapters.engine.engine import Engine
from chapters.errors import ChaptersError
from chapters.features.steering import table
from chapters.http.routing import engine_of
from chapters.recall import references
from chapters.recall import tool as recall
from chapters.search import lookup
from chapters.store import artifacts, catalog, lineage, requests
from chapters.store.views import Views
from chapters.usage import report
from chapters.usage.summary import Selection, summarise
from chapters.window.view import Entry

Values = Mapping[str, str]
Answer = Callable[[Engine, Values], object]

_LISTED, _CHARTED, _HITS = 300, 240, 50
_PAGE = 40_000  # characters
_OWN_TOOLS = {tool.name: tool for tool in (recall.TOOL, table.TOOL)}

ROUTES: list[Route] = []


def route(path: str) -> Callable[[Answer], Answer]:
    def register(answer: Answer) -> Answer:
        def handle(request: Request) -> Response:  # Starlette runs it in a thread
            data = answer(engine_of(request), {**request.query_params, **request.path_params})
            return Response(json.dumps(data, default=vars), media_type="application/json")

        ROUTES.append(Route(f"/chapters/api/{path}", handle))
        return answer

    return register


@route("conversations")
def _conversations(engine: Engine, _: Values) -> Json:
    found = catalog.conversations(engine.store, engine.settings.project)
    return {"conversations": found[:_LISTED], "total": len(found)}


@route("conversations/{id}")
def _conversation(engine: Engine, values: Values) -> Json:
    """With the latest requests, or those before the request `before`."""
    store, conversation = engine.store, _find(engine, values["id"])
    before = _number(values, "before") or 1 << 62
    listed = report.latest(store, _CHARTED + 1, "conversation = ? AND id < ?", [conversation.id, before])
    return {
        "conversation": conversation,
        "summary": summarise(store, Selection(conversation=conversation.id)),
        "requests": [request.as_json() for request in listed[-_CHARTED:]],
        "has_earlier": len(listed) > _CHARTED,
    }


@route("conversations/{id}/contents")
def _contents(engine: Engine, values: Values) -> Json:
    past = references.load_past(engine.store, _find(engine, values["id"]).id)
    cited = [
        {"ref": artifact_id(stored.sha), "number": number, "mime": stored.mime, "size": stored.size}
        for number, stored in artifacts.along(engine.store, past.history)
    ]
    return {"chapters": past.chapters, "artifacts": cited}


@route("conversations/{id}/text")
def _text(engine: Engine, values: Values) -> Json:
    """One page of what `ref` leads to: the one numbered `page`, or else the one that holds `line` and `column`."""
    past = references.load_past(engine.store, _find(engine, values["id"]).id)
    target = references.resolve(past, values.get("ref", ""))
    text = target.text(past)
    lines_before = text.split("\n", max(_number(values, "line") - 1, 0))[:-1]
    offset = sum(map(len, lines_before)) + len(lines_before) + _number(values, "column")
    pages = max(1, -(-len(text) // _PAGE))
    page = min(_number(values, "page") or offset // _PAGE + 1, pages)
    start = (page - 1) * _PAGE
    shown = {"text": text[start : start + _PAGE], "line": text.count("\n", 0, start) + 1}
    return {"ref": target.ref, "warning": target.warning, "page": page, "pages": pages, **shown}


@route("search")
def _search(engine: Engine, values: Values) -> list[Json]:
    """The whole store, or the past of the `conversation` as recall sees it."""
    query, name = values.get("query", "").strip(), values.get("conversation")
    if not query:
        return []
    if name:
        found = lookup.search_in(engine.store, _find(engine, name).id, query, _HITS)
    else:
        found = lookup.search(engine.store, query, _HITS, engine.settings.project)
    return [vars(hit) | {"conversation": hit.source.conversation, "ref": f"m{hit.source.number}"} for hit in found]


@route("requests/{id}/view")
def _view(engine: Engine, values: Values) -> Json:
    store = engine.store
    row = requests.view_of(store, _number(values, "id"))
    if not row:
        raise ChaptersError("No view is stored for this request. In shadow mode the server gets the history.", 404)
    history = lineage.load(store, _find(engine, row.conversation).id)
    view = Views(store).load(row.view)  # not the proxy's own, whose memory is for live conversations
    return {
        "system": view.header.text,
        "tools": list(map(codec.loads, view.header.tools)),
        "added_tools": [_OWN_TOOLS.get(name, name) for name in row.added_tools.split()],
        "messages": [_shown(entry, entry.message(history.messages)) for entry in view.entries],
    }


def _shown(entry: Entry, message: Message) -> Json:
    return {"number": entry.number, "form": entry.form, "role": message.role, "text": message.document}


def _find(engine: Engine, name: str) -> catalog.Conversation:
    return catalog.find(engine.store, name, engine.settings.project)


def _number(values: Values, name: str) -> int:
    text = values.get(name) or "0"
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ChaptersError(f"{name} must be a whole number, of up to 15 digits.")
    return int(text)
