"""An answer's chunks as the entries of a plain-text tape, and back, byte for byte.

A stream repeats one envelope around each token. A run of such events becomes one entry: their text joined, the size of
each piece, and the envelope as a template.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from json.encoder import encode_basestring, encode_basestring_ascii
from string import Template
from typing import Any

import msgspec

from chapters.codec import Json

_END = "\n\n"
_STRING = r'"(?:[^"\\]|\\.)*+"'
_TEXT = re.compile(
    rf'"(?:content|reasoning_content|reasoning|refusal|text|thinking|arguments|partial_json|delta)": ?(?!"")({_STRING})'
)
_VARYING = re.compile(r'(?<!\\)"(created|sequence_number|obfuscation)": ?(\d+|"\w*")')
_QUOTING = {"text": encode_basestring, "ascii_text": encode_basestring_ascii}
_LAYOUTS: dict[str, Json] = {
    "compact": {"separators": (",", ":"), "ensure_ascii": False},
    "compact ascii": {"separators": (",", ":")},
    "spaced": {"ensure_ascii": False},
    "spaced ascii": {},
}
_LONGEST_RUN = 1 << 20


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    """One of: a run of `events` with their `text`, one `event`, a `json` body, or `raw` text or bytes."""

    text: str = ""
    sizes: str | int = ""
    events: str | None = None
    varying: dict[str, str | int] = {}
    event: str | None = None
    json: Any = None
    layout: str = "compact"
    raw: Any = None

    def chunks(self) -> Iterator[bytes]:
        kinds = [kind for kind in (self.events, self.event, self.json, self.raw) if kind is not None]
        if len(kinds) != 1 or (self.text and self.events is None):
            raise ValueError("each entry of a reply has one of events (with its text), event, json and raw")
        if self.events is not None:
            yield from (event.encode() for event in self._run(self.events + _END))
        elif self.event is not None:
            yield (self.event + _END).encode()
        elif self.json is not None:
            if self.layout not in _LAYOUTS:
                raise ValueError(f"a layout is one of {', '.join(_LAYOUTS)}")
            yield json.dumps(self.json, **_LAYOUTS[self.layout]).encode()
        else:
            yield self.raw if isinstance(self.raw, bytes) else str(self.raw).encode()

    def _run(self, events: str) -> Iterator[str]:
        """The events. Sizes need not add up to a text that was edited: the last event takes what is left."""
        template = Template(events)
        slot = next((name for name in template.get_identifiers() if name in _QUOTING), None)
        if not slot or not set(template.get_identifiers()) <= {slot, *self.varying}:
            raise ValueError("events need ${text} in them, and no other name that is not under varying")
        ends = list(accumulate(map(int, unpacked(self.sizes)), initial=0))
        cuts = [0, *(end for end in ends[1:-1] if end < len(self.text)), len(self.text)]
        columns = {name: unpacked(values) for name, values in self.varying.items()}
        layout = _as_format(template, [slot, *columns])
        for at, (start, end) in enumerate(pairwise(cuts)):
            others = (values[min(at, len(values) - 1)] for values in columns.values())
            yield layout.format(_QUOTING[slot](self.text[start:end]), *others)


@dataclass(frozen=True)
class _Event:
    """An event taken apart: its envelope, the text in it, and the other values that change from one to the next."""

    template: str
    text: str
    varying: dict[str, str]


def entries_of(chunks: Sequence[bytes]) -> list[Json]:
    is_escaped = all(map(bytes.isascii, chunks)) and any(b"\\u" in chunk for chunk in chunks)
    parsed = [(chunk, _event_in(chunk, "ascii_text" if is_escaped else "text")) for chunk in chunks]
    entries = []
    for template, run in groupby(parsed, key=lambda pair: pair[1] and pair[1].template):
        if template:
            entries.append(_run_entry([event for _, event in run if event]))
        else:
            entries += [_single_entry(chunk) for chunk, _ in run]
    return entries


def packed(values: Iterable[object]) -> str:
    """The values with spaces between them, and `3*7` for `7 7 7`."""
    runs = ((len(list(same)), value) for value, same in groupby(values))
    return " ".join(f"{count}*{value}" if count > 1 else str(value) for count, value in runs)


def unpacked(words: str | int) -> list[str]:
    values = []
    for word in str(words).split():
        count, _, value = word.rpartition("*")
        if int(count or 1) > _LONGEST_RUN:
            raise ValueError(f"{word} repeats a value more than {_LONGEST_RUN:,} times")
        values += [value] * int(count or 1)
    return values


def _as_format(template: Template, names: Sequence[str]) -> str:
    """The template for `str.format`, which fills it several times as fast."""
    escaped = template.substitute({name: f"\0{at}\1" for at, name in enumerate(names)})
    return escaped.replace("{", "{{").replace("}", "}}").replace("\0", "{").replace("\1", "}")


def _event_in(chunk: bytes, slot: str) -> _Event | None:
    try:
        event = chunk.decode()
        found = _TEXT.search(event)
        text = json.loads(found[1]) if found else ""
    except ValueError:
        return None
    if not (found and event.endswith(_END)) or _QUOTING[slot](text) != found[1] or re.search("[\0\1]", event):
        return None
    if re.search("[\ud800-\udfff]", text):  # two halves in two events would be read back as one character
        return None
    varying: dict[str, str] = {}

    def noted(match: re.Match[str]) -> str:
        if match[1] in varying:
            return match[0]
        varying[match[1]] = match[2]
        return f"{match[0].removesuffix(match[2])}${{{match[1]}}}"

    around = event[: found.start(1)], event[found.end(1) : -len(_END)]
    template = f"${{{slot}}}".join(_VARYING.sub(noted, piece.replace("$", "$$")) for piece in around)
    return _Event(template, text, varying)


def _run_entry(events: Sequence[_Event]) -> Json:
    entry: Json = {"text": "".join(event.text for event in events), "events": events[0].template}
    if len(events) > 1:
        entry["sizes"] = packed(len(event.text) for event in events)
    varying = {name: packed(event.varying[name] for event in events) for name in events[0].varying}
    return entry | ({"varying": varying} if varying else {})


def _single_entry(chunk: bytes) -> Json:
    try:
        text = chunk.decode()
    except UnicodeDecodeError:
        return {"raw": chunk}
    if text.endswith(_END):
        return {"event": text.removesuffix(_END)}
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        for name, layout in _LAYOUTS.items():
            if isinstance(value, dict | list) and json.dumps(value, **layout) == text:
                return {"json": value} | ({} if name == "compact" else {"layout": name})
    return {"raw": text}
