"""A harness may answer a second read of a file by pointing to the first, which the model may no longer see."""

import re
from collections.abc import Sequence

from chapters.conversation import activity, habits
from chapters.conversation.message import Message, ToolCall
from chapters.window import tidy, wording
from chapters.window.context import Context
from chapters.window.view import Form, View

_LOOK_BACK = 3000  # messages
_NOTICE_LENGTHS = range(8, 800)  # characters
_MOST_NOTICE_LINES = 12
_LONG_LINE = 20  # characters of a line that two texts do not share by chance
_MISSING = re.compile(r"ENOENT|Errno|No such file|not found|does not exist", re.I)


def with_earlier_read(view: View, number: int, call: ToolCall, result: Message, tokens: int, context: Context) -> str:
    """The text to show for message `number` if it refuses a read whose first result has left the view. Else empty.

    A refusal in known words is replaced. Any other stays, and the earlier result follows it under its own number,
    in `tokens` at most: it may be no refusal at all, so the two must not be deferred as one text.
    """
    is_known = habits.says_unchanged(result)
    paths = activity.action_of(call).paths
    if not (is_known or (activity.action_of(call).reads and _may_be_notice(result))):
        return ""
    uses = list(activity.results(context.messages, max(1, number - _LOOK_BACK), number - 1))
    reads = [
        (earlier.values == call.values, at, answer.text)
        for at, earlier, answer in uses
        if earlier.name == call.name and activity.action_of(earlier).paths == paths
        if not (habits.says_unchanged(answer) or habits.is_blanked(answer)) and (is_known or _dwarfs(answer, result))
    ]
    if not reads:
        return ""
    is_same_call, at, text = max(reads)
    shown = {entry.number: entry for entry in view.entries if entry.form in (Form.WHOLE, Form.TIDIED)}
    if at in shown or any(entry.shown and text in entry.shown.text for entry in shown.values()):
        return ""
    if is_known:
        return text
    later = [other for when, other, _ in uses if when > at]
    if not is_same_call or _shares_a_line(result.text, text) or _may_have_changed(paths[0], later):
        return ""
    lead = f"{context.messages[number - 1].text}\n{wording.EARLIER_READ.format(number=at)}\n"
    if context.counter.text(lead + text) <= tokens:
        return lead + text
    rest = f"\n{wording.REST.format(number=at)}"
    left = tokens - context.counter.text(lead + rest)
    return lead + context.counter.clip(text, left) + rest if left > 0 else ""


def _may_be_notice(result: Message) -> bool:
    text = result.text.strip()
    is_short = len(text) in _NOTICE_LENGTHS and text.count("\n") < _MOST_NOTICE_LINES
    return is_short and not result.media and not tidy.starts_numbered(text) and not _MISSING.search(text)


def _dwarfs(earlier: Message, notice: Message) -> bool:
    return len(earlier.text) > 2 * len(notice.text)


def _shares_a_line(short: str, earlier: str) -> bool:
    return any(len(line) >= _LONG_LINE and line in earlier for line in map(str.strip, short.split("\n")))


def _may_have_changed(path: str, calls: Sequence[ToolCall]) -> bool:
    """Whether any call but a read names the file."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return any(name in call.arguments and not activity.action_of(call).reads for call in calls)
