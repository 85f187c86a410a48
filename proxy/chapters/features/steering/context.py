"""The context in which a steering command runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from chapters.conversation import activity, habits, speakers
from chapters.conversation.commands import without_commands
from chapters.conversation.identity import History
from chapters.conversation.message import Message, PromptHeader
from chapters.errors import ChaptersError
from chapters.features.steering import journal, turns
from chapters.features.steering.state import State
from chapters.settings import Settings
from chapters.store import catalog, chapters, lineage
from chapters.store.database import Store
from chapters.store.views import Views
from chapters.window import admission, budget
from chapters.window.context import Context, TokenCounter
from chapters.window.view import Chapter, View

# "owner" is the person at this machine, on the command line or the dashboard. Tool output can forge the others.
Asker = Literal["owner", "chat", "tool"]


@dataclass(frozen=True)
class CommandContext:
    """The conversation that a command acts on, and who asked.

    `stored` is the view that the conversation last had, and `window` is 0 where no request has shown it yet.
    """

    store: Store
    settings: Settings
    history: History
    stored: View
    window: int
    asker: Asker

    @cached_property
    def masked(self) -> History:
        """The history with commands and their receipts omitted."""
        return replace(self.history, messages=without_commands(self.history.messages))

    @cached_property
    def state(self) -> State:
        return turns.settled(journal.state_of(self.store, self.history), self.masked.messages)

    @cached_property
    def window_context(self) -> Context:
        if not self.window:
            raise ChaptersError("The model has not been asked anything in this conversation, so its window is unknown.")
        gauge, header = self.stored.gauge, self.stored.header
        shares = budget.budget_for(self.window, round(header.weight * gauge.scale), gauge.reply, self.settings)
        counter = TokenCounter(gauge.scale, self.settings.image_tokens)
        return Context(self.masked, self.settings, shares, counter, bool(header.tools))

    @cached_property
    def view(self) -> View:
        return admission.admit(self.stored, self.window_context)

    @cached_property
    def archived(self) -> tuple[Chapter, ...]:
        """The view's chapters, and those of a `continue` that the next request has yet to take up."""
        known = tuple(self.stored.chapters)
        chosen = chapters.chain(self.store, journal.chosen_chapter(self.store, self.history, self.stored.length - 1))
        return chosen if chosen[: len(known)] == known else known

    @property
    def count(self) -> int:
        return len(self.history.messages)

    @cached_property
    def finished(self) -> int:
        """The last message of the last finished step."""
        messages = self.masked.messages
        return next((n for n in range(self.count, 0, -1) if _ends_a_step(messages[n - 1])), 0)

    @cached_property
    def open_request(self) -> int:
        """The request that the model is still working on, or 0."""
        asked = [n for n, message in enumerate(self.masked.messages, 1) if habits.request_in(message)]
        done = max((last for _, last in turns.finished_turns(self.masked.messages)), default=0)
        interrupted = self.asker == "chat" or not asked
        return 0 if interrupted or asked[-1] <= done else asked[-1]

    def require_whole_steps(self, first: int, last: int) -> None:
        messages = self.history.messages
        for edge in (first, last + 1):
            if edge <= self.count and _is_result(messages[edge - 1]):
                start = next(n for n in range(edge, 0, -1) if n == 1 or not _is_result(messages[n - 1]))
                end = next(n for n in range(edge, self.count + 1) if n == self.count or not _is_result(messages[n]))
                raise ChaptersError(
                    f"m{first}-m{last} cuts inside the step m{start}-m{end}: a call stays with its results."
                )


def owner_context(store: Store, settings: Settings, name: str, project: str = "") -> CommandContext:
    """Return the context for the person at this machine, who names a conversation by its id or a prefix of it."""
    history = lineage.load(store, catalog.find(store, name, project).id)
    view = Views(store).last_sent(history) or View(PromptHeader())
    history = replace(history, messages=speakers.annotated(history.messages, bool(view.header.tools)))
    return CommandContext(store, settings, history, view, view.gauge.window or settings.window or 0, "owner")


def _is_result(message: Message) -> bool:
    return message.role == "tool" or bool(message.voice and message.voice.answers)


def _ends_a_step(message: Message) -> bool:
    return habits.is_output(message) or (message.from_model and not activity.calls_of(message))
