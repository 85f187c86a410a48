"""The dashboard's data. Each route is a blocking function from the engine and the URL's values to JSON."""

import json
from collections.abc import Callable, Mapping

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from chapters.codec import Json
from chapters.conversation.message import artifact_id
from chapters.engine.engine import Engine
from chapters.errors import ChaptersError
from chapters.features import pace_report, searching, viewing
from chapters.features.steering import journal
from chapters.http.routing import engine_of
from chapters.recall import references
from chapters.store import artifacts, catalog, requests, rules
from chapters.usage import report
from chapters.usage.findings import findings
from chapters.usage.summary import Selection, summarise

Values = Mapping[str, str]
Answer = Callable[[Engine, Values], object]

_LISTED, _CHARTED, _HITS, _MOST_HITS = 300, 240, 50, 12_800
_NO_BOUND = 1 << 62
_PAGE = 40_000  # characters

ROUTES: list[Route] = []


def route(path: str) -> Callable[[Answer], Answer]:
    def register(answer: Answer) -> Answer:
        def handle(request: Request) -> Response:  # Starlette runs it in a thread
            data = answer(engine_of(request), {**request.query_params, **request.path_params})
            return Response(json.dumps(data, default=vars), media_type="application/json")

        ROUTES.append(Route(f"/chapters/api/{path}", handle))
        return answer

    return register


@route("changes")
def _changes(engine: Engine, _: Values) -> Json:
    """What can change without a request, so that the page knows when to draw again."""
    states = {rule.id: rule.state for rule in rules.listed(engine.store)}
    return {"rules": states, "steering": journal.revision(engine.store)}


@route("conversations")
def _conversations(engine: Engine, _: Values) -> Json:
    found = catalog.conversations(engine.store, engine.settings.project)
    return {"conversations": found[:_LISTED], "total": len(found)}


@route("conversations/{id}")
def _conversation(engine: Engine, values: Values) -> Json:
    """With the latest requests, those before the request `before`, or those around `request`."""
    store, conversation = engine.store, _find(engine, values["id"])
    before = _number(values, "before") or _end_of_chart(engine, conversation.id, _number(values, "request"))
    listed = report.latest(store, _CHARTED + 1, "conversation = ? AND id < ?", [conversation.id, before])
    return {
        "conversation": conversation,
        "summary": summarise(store, Selection(conversation=conversation.id)),
        "speeds": pace_report.paces(store, engine.settings, Selection(conversation=conversation.id)),
        "findings": findings(store, conversation.id),
        "requests": [request.as_json() for request in listed[-_CHARTED:]],
        "has_earlier": len(listed) > _CHARTED,
    }


def _end_of_chart(engine: Engine, conversation: str, request: int) -> int:
    """Return the id before which a chart ends: after the latest, unless that would leave out `request`."""
    if not request:
        return _NO_BOUND
    later = requests.ids_from(engine.store, conversation, request, _CHARTED)
    if later[:1] != [request]:
        raise ChaptersError(f"Conversation {conversation} has no request {request}.", 404)
    return later[_CHARTED // 2] if len(later) == _CHARTED else _NO_BOUND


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
    shown["column"] = start - text.rfind("\n", 0, start) - 1
    return {"ref": target.ref, "warning": target.warning, "page": page, "pages": pages, **shown}


@route("search")
def _search(engine: Engine, values: Values) -> Json:
    """The first `limit` places in the whole store, or in the past of the `conversation`."""
    name, limit = values.get("conversation"), min(_number(values, "limit") or _HITS, _MOST_HITS)
    within = _find(engine, name).id if name else ""
    answer = searching.search(engine.store, values.get("query", ""), limit, engine.settings.project, within, False)
    places = list(map(_place, answer.matches))
    return {"places": places, "tally": answer.tally, "has_more": answer.has_more and limit < _MOST_HITS}


def _place(match: searching.Match) -> Json:
    hit, location = match.hit, match.hit.source
    where = {"conversation": location.name, "ref": location.ref, "line": hit.line, "column": hit.column}
    about = {"title": match.title, "time": location.time, "copies": match.copies}
    return {**where, **about, "text": hit.text, "cut": hit.cut, "match": match.span}


@route("requests/{id}/view")
def _view(engine: Engine, values: Values) -> Json:
    return viewing.of_request(engine.store, _number(values, "id"), engine.settings.project)


def _find(engine: Engine, name: str) -> catalog.Conversation:
    return catalog.find(engine.store, name, engine.settings.project)


def _number(values: Values, name: str) -> int:
    text = values.get(name) or "0"
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ChaptersError(f"{name} must be a whole number, of up to 15 digits.")
    return int(text)
