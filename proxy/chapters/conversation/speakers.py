"""Who is speaking in each message of a history: the user, a tool or the harness.

The role does not say. Results and reminders come in the user's role, and the user's words come as results. What
decides is the reply before a message, and what the messages before it have shown of the harness. In doubt it is
the user.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from operator import attrgetter

from chapters.codec import encode, sha256
from chapters.conversation import activity, commands, habits, markup, own_words, text_calls
from chapters.conversation.message import Answer, Message, ToolCall, Voice
from chapters.conversation.text_calls import Written
from chapters.prefix import shared_length

_PROOF = 3  # doubtful messages of one kind in a row that show it to be the harness's
_LONGER_THAN_RETYPED = 120  # characters
# Kinds of doubtful message, beside frames: output with no frame, and a known label after no call that can be read.
_RAW, _UNREAD = "\0raw", "\0unread"
_STAMP = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ,]+\d\d?:\d\d(?::[\d.]+)?|\d\d:\d\d:\d\d(?:\.\d+)?")
_STATUS_TAG = re.compile(r"[\[【][^\W\da-z][^\Wa-z]*(?: [^\Wa-z]+)*[\]】]")
_OUTPUT_TAG = re.compile(r"stdout|stderr|output$|result|observation|shell_command|tool_response", re.I)
_NOTICE_TAG = re.compile(r"notif|notice|remind|heartbeat|^system", re.I)


@dataclass(frozen=True)
class _Run:
    """Requests in a row, from index `start`, that may all be the harness's. `reply` came before the latest."""

    kind: str = ""
    start: int = 0
    length: int = 0
    reply: str = ""


@dataclass(frozen=True)
class _Known:
    """What the messages so far have shown."""

    first_request: str = ""
    wraps: bool = False  # the harness puts the user's words in tags, and adds a block of its own
    proven: frozenset[str] = frozenset()  # frames of output, and texts of notices
    run: _Run = _Run()
    reply: int = -1  # the index of the latest reply
    waiting: Written = Written()  # noqa: RUF009 (the reply's calls that have no result yet)


def annotated(messages: Sequence[Message], has_tools: bool = False, restamped: Sequence[int] = ()) -> list[Message]:
    """The messages, each with its `voice`. Those from an earlier call are not read again.

    `has_tools` says that the request offers tools in the API's own way. The messages at the indexes `restamped`
    have only a new time in them, which says nothing about those that follow.
    """
    marked = list(messages)
    reader = _Reader(marked, has_tools)
    for at in restamped:
        if not at or marked[at - 1].voice:
            reader.read(at, reader.known_before(at))
    voices = takewhile(bool, map(attrgetter("voice"), marked))
    at = shared_length(list(map(attrgetter("index"), voices)), range(len(marked)))
    known = reader.known_before(at)
    while at < len(marked):
        known = reader.read(at, known)
        at += 1
        if known.run.length >= _PROOF:  # those that were taken for requests are read again in this light
            at, proven = known.run.start, known.proven | {known.run.kind}
            known = replace(reader.known_before(at), proven=proven, run=_Run())
    return marked


class _Reader:
    def __init__(self, messages: list[Message], has_tools: bool) -> None:
        self._messages = messages
        self._has_tools = has_tools

    def known_before(self, at: int) -> _Known:
        voice = self._messages[at - 1].voice if at else None
        return voice.known if voice and isinstance(voice.known, _Known) else _Known()

    def read(self, at: int, known: _Known) -> _Known:
        """Give one message its voice, and return what is known after it."""
        message = self._messages[at]
        if message.from_model:
            voice, known = self._reply(at, known)
        elif message.role == "tool" or (message.role not in ("user", "system") and known.waiting.calls):
            voice, known = self._result(at, known)
        elif message.in_user_role:
            voice, known = self._in_user_role(at, known)
        else:
            voice = Voice()
        self._messages[at] = message.voiced(replace(voice, index=at, known=known))
        return known

    def _reply(self, at: int, known: _Known) -> tuple[Voice, _Known]:
        message = self._messages[at]
        if message.calls:
            return Voice(), replace(known, reply=at, waiting=Written(message.calls))
        written = text_calls.calls_in(message.text)
        if self._has_tools:  # a call that leaked into the text was not run
            written = replace(written, only_for_calls=False, last=False)
        return Voice(calls=written.calls if written.only_for_calls else ()), replace(known, reply=at, waiting=written)

    def _result(self, at: int, known: _Known) -> tuple[Voice, _Known]:
        message, calls = self._messages[at], known.waiting.calls
        is_native = bool(calls and self._messages[known.reply].calls)
        in_order = calls[at - known.reply - 1 : at - known.reply] if is_native else ()
        call = next((call for call in chain(in_order, calls) if call.id in (message.call_id, "")), None)
        words = own_words.in_result(call, habits.without_status(message.text), known.wraps)
        if not words and activity.is_flagged_as_error(message):
            words = own_words.relayed(message.text)
        if call is None:
            return Voice(words, is_output=True), known
        voice = Voice(words, is_output=True, only_answers=not own_words.ends_turn(call))
        if is_native:
            return voice, known
        return replace(voice, answers=(Answer(call, 0, len(message.text)),)), self._answered([call], known)

    def _in_user_role(self, at: int, known: _Known) -> tuple[Voice, _Known]:
        message = self._messages[at]
        own, blocks = habits.split_injected(message.text)
        calls = () if known.reply < 0 or self._messages[known.reply].calls else known.waiting.calls
        if habits.opens_as_output(own) or (calls and _answers(own, known)) or _is_proven_label(own, known):
            return self._text_result(message, calls, known)
        tags = [element.name for element in markup.only_elements(own)] if known.first_request else []
        is_wrapped = "</" in own and own_words.is_wrapped(own)
        if not is_wrapped and any(map(_OUTPUT_TAG.search, tags)):
            return Voice(is_output=True), known

        words = own_words.in_request(habits.without_notices(own))
        interjected = "" if words else "\n".join(filter(None, map(own_words.relayed, blocks)))
        if interjected:
            return Voice(interjected), known
        if not (words and known.first_request):
            opened = replace(known, first_request=words, wraps=is_wrapped and bool(blocks))
            return Voice(words), opened if words else known
        lacks_wrapper = known.wraps and bool(blocks)
        if _unstamped(words) in known.proven or (not is_wrapped and _is_notice(own, tags, lacks_wrapper)):
            return Voice(), known
        run = _Run() if is_wrapped else self._extended_run(at, words, bool(calls), known)
        return Voice(words), replace(known, run=run, waiting=Written())

    def _text_result(self, message: Message, calls: Sequence[ToolCall], known: _Known) -> tuple[Voice, _Known]:
        text = habits.without_status(message.text)
        answers = _split(text, calls)
        parts = answers or _named_in_label(text)
        # Tags are trusted in the first part only, since the output there could hold the label of the next.
        trusted = parts[:1] if known.wraps else parts
        said = (own_words.in_result(one.call, text[one.start : one.end], known.wraps) for one in trusted)
        words = "\n".join(filter(None, said))
        only_answers = not any(own_words.ends_turn(one.call) for one in parts)
        frame = markup.frame_of(text)
        if answers and frame and known.waiting.only_for_calls and len(known.proven) < 100:
            known = replace(known, proven=known.proven | {frame})
        return Voice(words, True, only_answers, answers=answers), self._answered([one.call for one in answers], known)

    def _answered(self, calls: Sequence[ToolCall], known: _Known) -> _Known:
        """Take calls off those that wait. A result also shows that what looked like calls in the reply were calls."""
        if not calls:
            return known
        reply = self._messages[known.reply]
        if reply.voice and not (reply.calls or reply.voice.calls):
            self._messages[known.reply] = reply.voiced(replace(reply.voice, calls=known.waiting.calls))
        left = tuple(call for call in known.waiting.calls if not any(call is done for done in calls))
        return replace(known, waiting=Written(left))

    def _extended_run(self, at: int, words: str, after_call: bool, known: _Known) -> _Run:
        """Count a request that may be output in a frame that is not proven yet, or the harness repeating itself."""
        message, run = self._messages[at], known.run
        if words == known.first_request or commands.command_in(message) is not None:
            return _Run()
        frame = markup.frame_of(words)
        if frame and frame == markup.frame_of(known.first_request):  # a chat that names each speaker
            frame = ""
        if habits.has_output_label(words) and frame and not after_call:
            kind = _UNREAD + frame
        elif after_call and known.waiting.last and (frame or markup.looks_raw(words)):
            kind = frame or _RAW
        else:
            return self._repeated(at, words, known)
        return replace(run, length=run.length + 1) if run.kind == kind else _Run(kind, at, 1)

    def _repeated(self, at: int, words: str, known: _Known) -> _Run:
        """People repeat a short request too. So a repeat counts only with some other sign of a machine."""
        run, kind, before = known.run, _unstamped(words), self._messages[at - 1]
        if run.kind != kind:
            return _Run(kind, at, 1)
        if _STATUS_TAG.match(words) or (words.startswith("{") and words.endswith("}")):
            return replace(run, length=_PROOF)
        interrupts = bool(before.voice and before.voice.is_output)
        is_idle = before.from_model and at - 2 == run.start + 2 * (run.length - 1) and before.text == run.reply
        is_machine = _STAMP.search(words) or len(words) > _LONGER_THAN_RETYPED or interrupts or is_idle
        if run.length + 1 < _PROOF or is_machine:
            return _Run(kind, run.start, run.length + 1, before.text)
        return run


def _answers(text: str, known: _Known) -> bool:
    """Whether a message in the user's role is the result of the calls that the reply before it wrote as text."""
    waiting, label = known.waiting, markup.label_of(text)
    is_named = any(f"[{call.name}" in label or ("_" in call.name and call.name in label) for call in waiting.calls)
    if is_named or habits.has_output_label(text) or markup.frame_of(text) in known.proven:
        return True
    if any(own_words.asks_user(call) or own_words.ends_turn(call) for call in waiting.calls):
        return False
    if known.wraps and text.startswith("<") and own_words.is_wrapped(text):
        return False
    return waiting.only_for_calls or (waiting.last and _RAW in known.proven and markup.looks_raw(text))


def _is_notice(text: str, tags: Sequence[str], lacks_wrapper: bool) -> bool:
    """Whether the harness wrote a text. It says so in its tags, or else two signs must agree."""
    status = _STATUS_TAG.match(text)
    names = [status[0][1:]] if status else tags
    if names and all(map(_NOTICE_TAG.search, names)):
        return True
    signs = lacks_wrapper + bool(status)
    return signs == 2 or (signs == 1 and own_words.names_a_closing_tool(text))


def _is_proven_label(text: str, known: _Known) -> bool:
    """Whether a text has a label for output, in a conversation whose calls are in a syntax that is not known."""
    return habits.has_output_label(text) and _UNREAD + markup.frame_of(text) in known.proven


def _split(text: str, calls: Sequence[ToolCall]) -> tuple[Answer, ...]:
    """The part of a text that answers each call, without its label. None, if the parts cannot be told apart."""
    label = markup.label_of(text)
    starts = [0]
    if len(calls) > 1 and label:
        lines = re.finditer(r"\n(?=\S)", text)
        heads = ((line.end(), text[line.end() : line.end() + 500]) for line in lines)
        frame = markup.frame_of(text)
        starts += [start for start, head in heads if markup.label_of(head) and markup.frame_of(head) == frame]
    if len(starts) > len(calls):
        return ()
    ends = [*starts[1:], len(text)]
    parts = zip(calls, starts, ends, strict=False)
    return tuple(Answer(call, start + len(markup.label_of(text[start:end])), end) for call, start, end in parts)


def _named_in_label(text: str) -> tuple[Answer, ...]:
    """The result of a call that could not be read, if its label gives the tool's name in brackets."""
    label = markup.label_of(text)
    name = re.search(r"\[(\w+)", label)
    return (Answer(ToolCall("", name[1], ""), len(label), len(text)),) if name else ()


def _unstamped(words: str) -> str:
    """What repeats of a text have in common: a hash of all but its timestamps."""
    return sha256(encode(_STAMP.sub("", words)))
