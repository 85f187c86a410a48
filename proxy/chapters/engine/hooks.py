"""The hooks through which features attach to the engine. The engine imports no feature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from chapters.conversation.message import Message, Tool, ToolCall
from chapters.dialects.base import Relay
from chapters.engine.intake import HarnessRequest
from chapters.headers import Headers
from chapters.window.context import Brief, Context
from chapters.window.view import View

if TYPE_CHECKING:
    from chapters.engine.session import Session


@dataclass(frozen=True)
class HiddenTool:
    """A tool that the harness never sees. `answer` is given the tokens that it may use, and runs in a thread."""

    tool: Tool
    answer: Callable[["Session", ToolCall, int], str]


@dataclass(frozen=True)
class Change:
    """What an addon wants done to the view of one request. Both functions run in a thread.

    `edit` is applied once the new messages are in. `notes` go into the newest message, and are told whether the
    request has continued. With `continues` it always does, and the chapters up to `chapter` are already written.
    """

    edit: Callable[[View, Context], View]
    notes: Callable[[Context, bool], Sequence[str]]
    continues: bool = False
    chapter: str | None = None


class Addon:
    """A feature. It overrides the hooks that it needs, which are listed in the order that a request meets them."""

    async def run(self) -> None:
        """Background work, which is cancelled when the proxy stops."""

    async def answer(self, incoming: HarnessRequest, stored: View | None, headers: Headers) -> str | None:
        """A reply to give in the model's place."""
        return None

    def tools(self) -> Sequence[HiddenTool]:
        """Tools to offer beside recall. They must never change, since they are part of the cached header."""
        return ()

    def omit(self, messages: Sequence[Message]) -> Sequence[Message]:
        """The history, with any message that the model is not to see marked as omitted."""
        return messages

    def change(self, incoming: HarnessRequest, stored: View | None) -> Change | None:
        """What to do to the view of this request. Runs in a thread."""
        return None

    def brief(self, brief: Brief, session: "Session") -> Brief:
        """The brief for a table of contents, with this addon's part added. Runs in a thread."""
        return brief

    async def sending(self, session: "Session") -> None:
        """Called when the view is decided, just before the first prompt goes to the server. It may still continue."""

    def replied(self, session: "Session", relay: Relay) -> None:
        """Called when the harness has its whole reply."""
