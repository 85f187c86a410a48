"""Bringing in a conversation that did not pass through this store."""

from dataclasses import dataclass

from chapters.conversation.identity import History, Scope
from chapters.errors import ChaptersError, StoreError
from chapters.features.transcripts.transcript import Transcript
from chapters.search import index
from chapters.settings import Settings
from chapters.store import chapters, lineage, members
from chapters.store.database import Store
from chapters.window.budget import Budget
from chapters.window.context import Context, TokenCounter
from chapters.window.segmentation import new_chapters


@dataclass(frozen=True)
class Imported:
    conversation: str
    project: str
    messages: int
    chapters: int


def owner_for(store: Store, project: str) -> str:
    """The one API key that the project, or else the store, has been used with. In a new store, no key at all."""
    keys = members.in_use(store, project) or members.in_use(store)
    if len(keys) > 1:
        raise ChaptersError(f"{len(keys)} API keys are in use here. Say whose this is with --key-of CONVERSATION.")
    return keys[0] if keys else store.owner("")


def add(store: Store, settings: Settings, transcript: Transcript, owner: str) -> Imported:
    """Store a transcript, all of it in chapters since it will not go on. Importing it again adds only what is new."""
    scope = Scope(owner, settings.project, transcript.dialect)
    history = lineage.identify(store, History(scope), transcript.messages, 0)
    if not history.durable:
        raise StoreError(f"Cannot write to the store in {store.root}.")
    context = Context(history, settings, Budget(0, 0, 0), TokenCounter(image_tokens=settings.image_tokens), True)
    written = chapters.along(store, history)
    for end in [*transcript.ends, len(history.messages)]:
        if (written[-1].last if written else 0) < end <= len(history.messages):
            written = new_chapters(written, end, context)
    chapters.save(store, history, written)
    index.catch_up(store)
    return Imported(history.conversation, settings.project, len(history.messages), len(written))
