"""What the pure decisions need, made from a history in Chat Completions form."""

import json
from itertools import accumulate

from chapters.conversation import speakers
from chapters.conversation.identity import History, Scope, extend
from chapters.dialects.chat import read_message
from chapters.settings import Settings
from chapters.window.budget import budget_for
from chapters.window.context import Context, TokenCounter
from tests.support.template import Json


def context_of(history: list[Json], window: int = 32_768, has_tool: bool = True, **settings) -> Context:
    """`history` has no system message, so that `history[0]` is m1."""
    scope, chosen = Scope("owner", "", "chat"), Settings(**settings)
    messages = [read_message(json.dumps(message).encode()) for message in history]
    messages = speakers.annotated(messages, has_tool)
    keys = list(accumulate(messages, extend, initial=scope.root))[1:]
    past = History(scope, "babababa", messages, keys)
    return Context(past, chosen, budget_for(window, 300, 0, chosen), TokenCounter(), has_tool)
