"""Access control for recall: how far it may look beyond a conversation's own messages.

Linked conversations are its own past. Any others are open only in a named project and under the same API key, and
only redacted. What is closed gets the same answer as what does not exist.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from chapters.errors import ChaptersError
from chapters.recall import finding, pulled, references
from chapters.recall.references import Past, Target
from chapters.redaction import redact
from chapters.search import results
from chapters.search.results import Result
from chapters.store import catalog, lineage, links, members, redactors

_LOCAL = re.compile(r"([a-z]{8})(?:/(.*))?")


def linked(past: Past) -> Iterator[Past]:
    """The conversations that this one goes on from, the most recent first."""
    return (_load(past, name) for name in links.linked(past.store, past.history))


def documents(past: Past) -> Iterator[finding.Document]:
    """Yield all of a conversation's own past, the newest first."""
    yield from finding.messages_in(past)
    for earlier in linked(past):
        yield from finding.messages_in(earlier)


def elsewhere(past: Past, query: str, limit: int) -> list[Result]:
    scope = past.history.scope
    if not scope.project:
        return []
    own = [past.history.conversation, *links.linked(past.store, past.history)]
    hits = results.search(past.store, query, limit, scope.project, scope.owner, own)
    inherited = {hit.source for hit in hits if _is_inherited(past, hit.source)}
    return results.grouped([hit for hit in hits if hit.source not in inherited])


def locate(past: Past, ref: str) -> tuple[Past, Target | None]:
    """What a reference leads to, and in whose past. There is no target where it names a whole conversation."""
    address = references.bare(ref)
    found = pulled.ADDRESS.fullmatch(address)
    if found:
        target = (
            pulled.find(past.store, past.history.scope.project, found[1], found[2] or "")
            if _may_read_pulled(past)
            else None
        )
        if target is None:
            raise _absent(address)
        return past, _redacted(target)
    found = _LOCAL.fullmatch(address)
    if found and (found[2] or not references.artifact_prefix(address)):
        other = _conversation(past, found[1])
        if other:
            return other, references.resolve(other, found[2]) if found[2] else None
        if found[2]:
            raise _absent(address)
    try:
        return past, references.resolve(past, ref)
    except ChaptersError:
        located = _artifact(past, references.artifact_prefix(ref))
        if located:
            return located
        raise


def is_reference(past: Past, word: str) -> bool:
    """Whether a word is to be opened rather than searched for. Hex may be a commit's, and eight letters any word."""
    address = references.bare(word)
    name, _, within = address.partition("/")
    if references.numbered(address) or (_LOCAL.fullmatch(name) and references.numbered(within)):
        return True
    try:
        locate(past, word)
    except ChaptersError:
        return bool(pulled.ADDRESS.fullmatch(address))
    return True


def _artifact(past: Past, prefix: str | None) -> tuple[Past, Target] | None:
    """Find an artifact in a linked conversation or on another machine, whose chapters cite it by its id alone."""
    for earlier in linked(past) if prefix else ():
        try:
            return earlier, references.resolve(earlier, prefix or "")
        except ChaptersError:
            continue
    target = (
        pulled.artifact(past.store, past.history.scope.project, prefix) if prefix and _may_read_pulled(past) else None
    )
    return (past, _redacted(target)) if target else None


def _conversation(past: Past, name: str) -> Past | None:
    scope = past.history.scope
    if name == past.history.conversation:
        return past
    if name in links.linked(past.store, past.history):
        return _load(past, name)
    if scope.project and catalog.in_scope(past.store, name, scope):
        return replace(_load(past, name), redactor=redactors.of(past.store, name))
    return None


def _load(past: Past, name: str) -> Past:
    return replace(references.load_past(past.store, name), prefix=f"{name}/")


def _may_read_pulled(past: Past) -> bool:
    scope = past.history.scope
    return scope.owner in members.of(past.store, scope.project)


def _is_inherited(past: Past, location: results.Location) -> bool:
    """Return whether a hit is in this branch's own past, which is filed under the conversation that it grew from."""
    keys = past.history.keys
    return 0 < location.last <= len(keys) and lineage.filed_under(past.store, keys[location.last - 1]) == location.name


def _redacted(target: Target) -> Target:
    """Redact pulled text again, in case the other machine did not."""
    return replace(target, file=redact(target.file or ""))


def _absent(address: str) -> ChaptersError:
    return ChaptersError(f"There is no {address[:80]!r} within reach. Use a ref that a search or the index gave.", 404)
