"""The parts of files that the agent is likely to edit next.

An edit has to quote the text that it replaces. A continuation that took that text away would cost a new read of
the whole file, so what was lately read or written is carried over, with the edits since then applied to it.
"""

import re
from dataclasses import dataclass

from chapters.conversation import activity
from chapters.conversation.activity import Action
from chapters.conversation.message import Message
from chapters.window import quoting, tidy
from chapters.window.context import Context

_LOOK_BACK = 60  # messages
_HALF_LIFE = 8  # messages
_LEAST_WORTH = 0.3
_WRITTEN = 0.6
_SIZE = 0.5
# A refusal can be worded in any way, so it is success that has to be recognised.
_APPLIED = re.compile(
    r"\bsuccess|has been (?:updated|edited|created)|\A\W*(?:ok|done|wrote|written|edited|updated|created)\b", re.I
)


@dataclass
class _Passage:
    """Text of a file as it now stands, as far as the conversation shows. Message `number` last touched it."""

    path: str
    text: str
    number: int
    was_read: bool


def files_in_hand(before: int, most: int, context: Context) -> str:
    """The passages from before message `before` that are most worth their size, within `most` tokens."""
    counter = context.counter
    reach = 2 * context.budget.roominess - 1  # a large room continues seldom, so each time it can carry much more
    tokens = min(int(context.settings.working_set_tokens * reach), most)

    def worth(passage: _Passage) -> float:
        recency = 0.5 ** ((before - passage.number) / (_HALF_LIFE * reach))
        return float(
            recency * (1 if passage.was_read else _WRITTEN) / (counter.text(passage.text) / 1000 + 0.1) ** _SIZE
        )

    chosen = []
    for passage in sorted(_passages(before - int(_LOOK_BACK * reach), before, context), key=worth, reverse=True):
        text = quoting.fenced(quoting.unheaded(passage.text))
        text = f"From {quoting.inline(passage.path)}, as of m{passage.number}:\n{text}"
        if worth(passage) >= _LEAST_WORTH and (size := counter.text(text)) <= tokens:
            chosen.append((passage.number, text))
            tokens -= size
    return "\n".join(text for _, text in sorted(chosen))


def _passages(since: int, before: int, context: Context) -> list[_Passage]:
    passages: list[_Passage] = []
    for number, call, result in activity.results(context.messages, max(1, since), before - 1):
        action = activity.action_of(call)
        if _failed(result):
            continue
        # After a patch, or an edit that may not have been made, the old text would mislead.
        if action.changes and not (action.edits and _APPLIED.search(result.text[:300])):
            passages = [passage for passage in passages if not passage.path.endswith(action.paths)]
        elif action.changes:
            passages = _edited(passages, action, number)
        elif action.reads and 100 < len(result.text) < 200_000:
            text = tidy.unnumbered(result.text)
            passages = [old for old in passages if old.path != action.paths[0] or not _overlap(old.text, text)]
            passages.append(_Passage(action.paths[0], text, number, was_read=True))
    return passages


def _edited(passages: list[_Passage], action: Action, number: int) -> list[_Passage]:
    path = action.paths[0]
    for old, new in action.edits:
        if not old:
            passages = [passage for passage in passages if passage.path != path]
        holders = [passage for passage in passages if passage.path == path and old in passage.text]
        for passage in holders:
            passage.text, passage.number = passage.text.replace(old, new, -1 if action.everywhere else 1), number
        passages = [p for p in passages if p.path != path or p in holders or not _overlap(old, p.text)]
        if not holders and len(new) > 100:
            passages.append(_Passage(path, new, number, was_read=False))
    return passages


def _overlap(one: str, other: str) -> bool:
    lines = {line for line in one.split("\n") if len(line.strip()) > 20}
    return 2 * len(lines.intersection(other.split("\n"))) > len(lines)


def _failed(result: Message) -> bool:
    return len(result.text) < 1000 and any(activity.error_lines(result.text))
