"""How one version of a message is related to another. All of it is judged by form, and none by wording."""

import json
import re
from collections.abc import Iterable

from chapters import codec
from chapters.conversation import fingerprint_v1, habits
from chapters.conversation.message import Message
from chapters.prefix import shared_length

_STAMP = re.compile(
    r"\b[0-9a-f]{8}[0-9a-f-]*\b"  # the id of a request
    r"|(?<![a-z\d])\d+(?: ?[ap]m\b|st\b|nd\b|rd\b|th\b)?|(?<!\d)\d+(?![a-z\d])"  # but no number inside a word
    r"|\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)\b",
    re.I,
)
_LONGEST_STAMPS = 600  # characters, of all the lines that a clock or a counter has changed
_LONGEST_PLACEHOLDER = 200  # characters
_PLACEHOLDER_START = 20  # characters by which a placeholder is known again, whatever it says of the original
# Fields that no template shows, or that are compared apart from the rest.
_UNSEEN = frozenset({"cache_control", "id", "status", "reasoning", "reasoning_content", "reasoning_details"})
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_TEXTS = ("text", "input_text", "output_text")


def reads_the_same(sent: Message, stored: Message) -> bool:
    """Whether `stored` may stand in for `sent`: they differ only in serialisation, or in reasoning that was dropped."""
    if sent.text != stored.text or sent.reasoning.strip() not in ("", stored.reasoning.strip()):
        return False
    return means_the_same(sent, stored) and _layout(sent) == _layout(stored)


def exact_fingerprint(message: Message) -> bytes:
    """Return a hash of all that the model can read of a message. Stored keys are made from it, so it never changes."""
    return fingerprint_v1.hash_parts(message.text, message.reasoning.strip(), _layout(message))


def means_the_same(one: Message, other: Message) -> bool:
    """Whether they differ at most in known injected blocks, outer whitespace and fields that the proxy cannot read."""
    return fingerprint_v1.fingerprint(one) == fingerprint_v1.fingerprint(other)


def has_same_place(one: Message, other: Message) -> bool:
    """Whether they have the same role, and make or answer the same calls."""
    calls, other_calls = ([(call.id, call.name) for call in message.calls] for message in (one, other))
    return (one.role, one.call_id, calls) == (other.role, other.call_id, other_calls)


def is_restamped(first: Message, sent: Message) -> bool:
    """Whether only a clock, a counter or a short injected block that holds no instructions has changed."""
    if first.from_model or _sources(first) != _sources(sent) or not 0 < len(added_text(first, sent)) <= _LONGEST_STAMPS:
        return False
    if unstamped(first.text) == unstamped(sent.text):
        return True
    return means_the_same(first, sent) and _instructions(first) == _instructions(sent)


def has_other_instructions(first: Message, sent: Message) -> bool:
    """Whether both carry standing instructions, and not the same ones."""
    before, now = _instructions(first), _instructions(sent)
    return bool(before and now) and before != now


def is_trimmed_or_padded(one: Message, other: Message) -> bool:
    """Whether they differ by text at the ends or by one passage within, which only one of them has."""
    shorter, longer = _comparable(one, other)
    return bool(shorter) and (shorter in longer or _shared_at_ends(shorter, longer) == len(shorter))


def has_other_lines(one: Message, other: Message) -> bool:
    """Whether some lines are the same in both, and so is most of the text."""
    shorter, longer = _comparable(one, other)
    shares_a_line = any(map(str.strip, set(shorter.split("\n")) & set(longer.split("\n"))))
    return shares_a_line and 2 * _shared_at_ends(shorter, longer) > len(longer)


def is_extended(first: Message, sent: Message) -> bool:
    """Whether `sent` has all the text of `first`."""
    return bool(first.text.strip()) and first.text.strip() in sent.text and _has_same_calls(first, sent)


def is_shortened(first: Message, sent: Message) -> bool:
    """Whether `sent` has lost some of the media or half of the rest, and gained no media."""
    if not set(_sources(sent)) <= set(_sources(first)):
        return False
    if len(sent.media) < len(first.media) and len(added_text(first, sent)) <= _LONGEST_PLACEHOLDER:
        return True
    return 2 * _length(sent) <= _length(first)


def has_own_text(first: Message, sent: Message) -> bool:
    """Whether the text that only `sent` has is too long to be a placeholder."""
    unshared = len(sent.text) - _shared_at_ends(*sorted((sent.text, first.text), key=len))
    return min(unshared, len(added_text(first, sent))) > _LONGEST_PLACEHOLDER


def placeholder_in(first: Message, sent: Message) -> str:
    """Return the start of the few words that `sent` has in place of the rest, or nothing if there are none such."""
    added = added_text(first, sent).strip()
    start = unstamped(added)[:_PLACEHOLDER_START]
    is_new = len(added) <= _LONGEST_PLACEHOLDER and not unstamped(first.text[:1000].strip()).startswith(start)
    return start if is_new else ""


def added_text(first: Message, sent: Message) -> str:
    """Return the lines of `sent` that `first` lacks."""
    known = set(first.text.split("\n"))
    return "\n".join(line for line in sent.text.split("\n") if line not in known)


def distance(one: Message, other: Message) -> int:
    """Count the words that only one of them has."""
    return len(set(one.text.split()) ^ set(other.text.split()))


def unstamped(text: str) -> str:
    """Return a text with each number, weekday and month replaced by the same mark."""
    return _STAMP.sub("0", text)


def _comparable(one: Message, other: Message) -> tuple[str, str]:
    """Return their texts without clocks, the shorter first. They are empty unless all else is the same."""
    if _sources(one) != _sources(other) or not _has_same_calls(one, other):
        return "", ""
    shorter, longer = sorted((unstamped(one.text.strip()), unstamped(other.text.strip())), key=len)
    return shorter, longer


def _shared_at_ends(shorter: str, longer: str) -> int:
    start = shared_length(shorter, longer)
    return start + shared_length(shorter[start:][::-1], longer[::-1])


def _instructions(message: Message) -> list[str]:
    return list(map(unstamped, habits.standing_instructions(message, opening=True)))


def _has_same_calls(one: Message, other: Message) -> bool:
    return [call.valid_values for call in one.calls] == [call.valid_values for call in other.calls]


def _sources(message: Message) -> list[str]:
    return [media.source for media in message.media]


def _length(message: Message) -> int:
    return len(message.text) + sum(len(call.arguments) for call in message.calls)


def _layout(message: Message) -> str:
    """Return the message as sent, in one spelling. It has what `Message` leaves out, such as the order of parts."""
    return json.dumps(_respelt(codec.loads(b"[%b]" % message.wire)), sort_keys=True)


def _respelt(value: object) -> object:
    if isinstance(value, list):
        parts = [part for part in map(_respelt, value) if part not in ("", None)]
        return parts[0] if len(parts) == 1 and isinstance(parts[0], str) else parts
    if not isinstance(value, dict):
        return value
    if value.get("type") in _THOUGHTS:
        return None
    if value.get("type") in _TEXTS:
        return value.get("text")
    fields = ((name, _respelt_field(name, item)) for name, item in value.items() if name not in _UNSEEN)
    return dict(_stated(fields))


def _respelt_field(name: str, value: object) -> object:
    if name not in ("arguments", "input"):
        return _respelt(value)
    try:
        return codec.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _stated(fields: Iterable[tuple[str, object]]) -> Iterable[tuple[str, object]]:
    """Leave out the fields that say what goes without saying."""
    return (field for field in fields if field[1] not in (None, "", [], {}) and field != ("type", "message"))
