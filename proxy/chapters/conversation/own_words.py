"""The user's own words, among what a harness puts around them: wrappers, attachments, examples and tool results."""

import re
from itertools import pairwise

from chapters.conversation import activity, markup, text_calls
from chapters.conversation.markup import Element
from chapters.conversation.message import ToolCall
from chapters.harnesses import HARNESSES

# These match the names of tags, tools and arguments, which are identifiers and are not translated.
_USERS_TAG = re.compile(r"user[_-]?(?:query|request|message|input|prompt|feedback|response|answer)", re.I)
_SPEECH_TAG = re.compile(rf"task|feedback|answer|{_USERS_TAG.pattern}", re.I)
_ATTACHMENT_TAG = re.compile(r"attach|file|folder|context|document|source|example", re.I)
_SURROUNDINGS_TAG = re.compile(r"context|remind|environment|workspace|info", re.I)
_ASKING = re.compile(
    r"(?:ask|request|prompt|question).*(?:user|human)|(?:user|human)_?(?:input|question|feedback)|follow_?up|clarif"
    r"|plan_mode_respon|^(?:ask|human|input|questions?)$",
    re.I,
)
_CLOSING = re.compile(r"(?:attempt|task)_?complet|complete_?task|final_?answer|^(?:finish|submit|done|respond)", re.I)
_LOOKING_UP = re.compile(r"search|query|fetch|look|find|grep|retriev|doc|wiki|web|url|repo|path|command|prompt", re.I)

_RULER = re.compile(r"^[-=*#_]{3,}.*$", re.M)
_RELAYED = [re.compile(pattern, re.S) for harness in HARNESSES for pattern in harness.relayed_patterns]
_FOLLOW_UPS = [re.compile(pattern, re.S) for harness in HARNESSES for pattern in harness.follow_up_patterns]
_FRAMED = {name for harness in HARNESSES for name in harness.framed_tools}
_EMPTIED = ">…</"
_LARGE_ATTACHMENT = 4000  # characters
_LONGEST_GUESSED_ANSWER = 400
_REACH = 8000  # characters of a text that are searched for what a harness has added


def in_request(text: str) -> str:
    """The user's words in a message of theirs that has no injected blocks. A large attachment leaves only its tags."""
    text = _without_example(text)
    found = list(markup.elements(text)) if "</" in text else []
    names_the_user = any(_USERS_TAG.fullmatch(element.name) for element in found)
    kept, position = [], 0
    for element in found:
        kept.append(text[position : element.start])
        position = element.end
        if _SPEECH_TAG.fullmatch(element.name) and (names_the_user or element is found[0]):
            kept.append(element.content.strip())
        elif _is_large_attachment(element):
            kept.append(f"<{element.name}{element.attributes}{_EMPTIED}{element.name}>")
        elif not (names_the_user and _SURROUNDINGS_TAG.search(element.name)):
            kept.append(text[element.start : element.end])
    return "".join([*kept, text[position:]]).strip()


def lacks_attachment(words: str) -> bool:
    """Whether `in_request` has left an attachment out of these words."""
    return _EMPTIED in words


def is_wrapped(text: str) -> bool:
    """Whether the harness has put the user's words in a tag."""
    return bool(_tagged(text))


def asks_user(call: ToolCall) -> bool:
    return bool(_ASKING.search(call.name))


def ends_turn(call: ToolCall) -> bool:
    return bool(_CLOSING.search(call.name)) or (call.name == "python" and "final_answer(" in call.arguments)


def names_a_closing_tool(text: str) -> bool:
    return any("_" in word and _CLOSING.search(word) for word in re.findall(r"\w+", text[:_REACH]))


def in_result(call: ToolCall | None, text: str, wraps: bool) -> str:
    """The user's words in a call's result. `wraps` says that this harness puts their words in tags.

    A file or a web page must not pass for the user, so the result of an ordinary tool is hardly ever taken.
    """
    if call and (asks_user(call) or ends_turn(call)):
        tagged = _tagged(text) or _first_match(_FOLLOW_UPS, text)
        return tagged or (text.strip() if asks_user(call) else "")
    if call and len(text) <= _LONGEST_GUESSED_ANSWER and _is_question(call):
        return text.strip()
    label = markup.label_of(text) if wraps and call and _is_framed(call) else ""
    first = next(markup.elements(text[len(label) : _REACH]), None) if label else None
    if first and not first.start and _SPEECH_TAG.fullmatch(first.name):  # a call that was refused, with a reason
        return first.content.strip()
    return ""


def relayed(text: str) -> str:
    """The user's words in a text that is known to be the harness's own, such as its refusal of a call."""
    return _first_match(_RELAYED, text)


def _is_framed(call: ToolCall) -> bool:
    """Whether the harness writes the start of the result. A file that is read could copy any refusal exactly."""
    return call.name in _FRAMED or bool(activity.action_of(call).edits)


def _is_question(call: ToolCall) -> bool:
    """Whether a call of an unknown tool puts a question, and to nothing that looks things up."""
    values = call.values or {}
    texts = [value for value in values.values() if isinstance(value, str)]
    is_put = len(texts) == 1 and texts[0].rstrip().endswith(("?", "？", "؟"))
    return is_put and not _LOOKING_UP.search(" ".join([call.name, *values]))


def _tagged(text: str) -> str:
    spoken = (element.content.strip() for element in markup.elements(text) if _SPEECH_TAG.fullmatch(element.name))
    return "\n".join(spoken)


def _first_match(patterns: list[re.Pattern[str]], text: str) -> str:
    matches = (pattern.search(text) for pattern in patterns)
    return next((match[1].strip() for match in matches if match), "")


def _is_large_attachment(element: Element) -> bool:
    is_marked = element.attributes.strip() or _ATTACHMENT_TAG.search(element.name)
    return bool(is_marked) and len(element.content) > _LARGE_ATTACHMENT


def _without_example(text: str) -> str:
    """The text without a worked example: several calls, set off by a ruler before and a like one after."""
    if text_calls.count_marks(text) < 2:
        return text
    rulers = list(_RULER.finditer(text))
    alike = [ruler for ruler in rulers if ruler[0][:3] == rulers[0][0][:3]]
    spans = pairwise(alike)
    shown = [(before, after) for before, after in spans if text_calls.count_marks(text[before.end() : after.start()])]
    return text[: shown[0][0].start()] + text[shown[-1][1].end() :] if shown else text
