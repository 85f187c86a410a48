"""Making views durable, in the order that leaves no citation without its file. Everything here blocks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from chapters.conversation import habits
from chapters.conversation.identity import History
from chapters.conversation.message import Message
from chapters.errors import StoreError
from chapters.store import artifacts, chapters
from chapters.store.database import Store
from chapters.store.views import Views
from chapters.window import meter
from chapters.window.view import Entry, Form, View


@dataclass(frozen=True)
class Saver:
    """Saves the views of one `variant` of one `history`. A saved view is returned with the id of its record."""

    store: Store
    views: Views
    history: History
    variant: str

    def is_urgent(self, view: View) -> bool:
        """False while the view only adds messages as they were sent: a restart would decide the same again."""
        return any(entry.shown or entry.note for entry in self.views.unsaved(view))

    def save(self, view: View, key: bytes | None) -> View:
        """Store what the view cites, and then the view itself under `key`, if there is one.

        A store that cannot be written stops only a view that refers to something new.
        """
        unsaved = self.views.unsaved(view)
        with suppress(*([] if _refers_to_store(unsaved) else [StoreError])):
            if not self.history.durable:
                raise StoreError(f"Cannot write the store in {self.store.root}. Is the disk full or read-only?")
            artifacts.save(self.store, self.history, (artifact for entry in unsaved for artifact in entry.artifacts))
            if unsaved and unsaved[0].form is Form.TOC:
                chapters.save(self.store, self.history, view.chapters)
            if key:
                return self.views.save(self.history, key, self.variant, view)
        return view

    def save_as_sent(self, view: View, continued: bool) -> View:
        """Record the view of the request's first prompt, from which a retry or the next request starts."""
        history = self.history
        saved = self.views.save(history, history.tip, self.variant, view)
        if continued and habits.is_reminder(history.messages[-1]) and len(saved.entries) > 2:
            # The next history may not have the reminder, and would then have to continue all over again.
            before = View(saved.header, chapters=saved.chapters, gauge=saved.gauge).plus(*saved.entries[:-1])
            self.views.save(history, history.keys[-2], self.variant, meter.unanchored(before))
        return saved

    def save_hidden_rounds(self, view: View, reply: Message, is_retry: bool) -> None:
        """File a view that holds hidden rounds under the reply that they led to."""
        has_rounds = view.length > len(self.history.messages)
        if not (is_retry or has_rounds):
            return
        key = self.history.key_after(reply)
        if is_retry:  # it starts afresh, even to the same words
            self.views.discard(key, self.variant)
        if has_rounds:
            self.save(view, key)


def _refers_to_store(entries: Sequence[Entry]) -> bool:
    return any(entry.artifacts or entry.form in (Form.PREVIEW, Form.TOC) for entry in entries)
