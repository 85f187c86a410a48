"""Addresses as the store's user types them: `ID`, `ID/REF` or a bare `REF`, in any conversation."""

from chapters.errors import ChaptersError
from chapters.recall import references
from chapters.store import catalog
from chapters.store.database import Store


def locate(store: Store, address: str, project: str = "") -> tuple[catalog.Conversation, str]:
    """Return the conversation and the ref that an address names. The ref of a whole conversation is empty."""
    span, prefix = references.numbered(address), references.artifact_prefix(address)
    if not (span or prefix) or catalog.exists(store, address):
        name, _, ref = address.partition("/")
        return catalog.find(store, name, project), ref
    # Branches share what came before their fork, so a ref is ambiguous only if it leads to different things.
    if span:
        having = catalog.having_message if span.kind == "m" else catalog.having_chapter
        found = having(store, span.last, project) or having(store, span.first, project)
    else:
        found = catalog.having_artifact(store, prefix or "", project)
    if not found:
        raise ChaptersError(f"No conversation has {address[:80]!r}. `chapters list` shows them.", 404)
    if len(found) > 1:
        raise ChaptersError(f"Several conversations have {address}. Say which, as in {found[0]}/{address}.")
    return catalog.find(store, found[0]), address
