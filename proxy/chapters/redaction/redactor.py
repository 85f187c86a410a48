"""Replacing secrets with markers, in texts and in JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any

from chapters.redaction.finding import MARKER_START, Finding
from chapters.redaction.repeats import Repeats

_PASSES = 5  # removing one secret can uncover the edge of another
_LITERAL = r'(?:"([\w.-]++)"\s*+:\s*+)?("(?:[^"\\]++|\\.)*+")'
_MARKER = r"\[REDACTED:[a-z-]+\]"
_NAMING_MEMBERS = ("name", "Name", "key", "Key", "ParameterKey")


class Redactor:
    """A redactor for texts that belong together. A secret found in one is removed from all that it is given later.

    `known` values go whatever they look like, and `keep` values never do. With `keep_guessable`, passwords such as
    `secret123` stay too, as a test's should. `all_vendors` adds rules for rarer keys, which take seconds to compile.
    `secrets` has the kind of each value found so far, and `removed` counts the markers written, by kind.
    """

    def __init__(
        self,
        known: Iterable[str] = (),
        keep: Collection[str] = (),
        *,
        keep_guessable: bool = False,
        all_vendors: bool = False,
    ) -> None:
        self.secrets: dict[str, str] = {}
        self.removed: Counter[str] = Counter()
        self._keep = {value for value in keep if value}
        self._keep_guessable = keep_guessable
        self._all_vendors = all_vendors
        self._repeats = Repeats()
        for value in known:
            self.add_key(value)

    def add_key(self, key: str) -> None:
        """Have a value go from now on, whatever it looks like."""
        self._repeats.add(key, "api-key")

    def learn(self, value: Any, name: str = "") -> None:
        """Note the secrets in a text or in decoded JSON, so that they also go from texts that come before it."""

        def noted(text: str, member: str) -> str:
            self._findings(text, member)
            return text

        _map_strings(value, name, noted)

    def text(self, text: str, name: str = "") -> str:
        for _ in range(_PASSES):
            learned = len(self.secrets)
            findings = self._findings(text, name)
            if len(self.secrets) > learned:
                findings = self._findings(text, name)  # now with the repeats of what is new
            if not findings:
                break
            text = self._marked(text, findings)
        return text

    def json(self, value: Any, name: str = "") -> Any:
        """Decoded JSON with every string redacted. A member's name counts as it does in an assignment."""
        learned, removed = len(self.secrets), self.removed.copy()
        clean = _map_strings(value, name, self.text)
        if len(self.secrets) == learned:
            return clean
        self.removed = removed
        return _map_strings(value, name, self.text)  # earlier strings may hold what later ones gave away

    def _findings(self, text: str, name: str) -> list[Finding]:
        from chapters.redaction import scan, values  # their patterns take longer to compile than most commands to run

        findings = [
            finding
            for finding in scan.findings(text, self._repeats, name)
            if finding.value not in self._keep and not (self._keep_guessable and values.is_guessable(finding.value))
        ]
        findings = _outside(findings, text, self._keep)
        kinds = [(finding.value, finding.kind) for finding in findings]
        if self._all_vendors:
            from chapters.redaction import vendors

            kinds += [(key, "service-token") for key in vendors.keys_in(text) if key not in self._keep]
        for secret, kind in kinds:
            if secret not in self.secrets:
                self.secrets[secret] = kind
                for value in scan.worth_repeating(secret):
                    self._repeats.add(value, kind)
        return findings

    def _marked(self, text: str, findings: list[Finding]) -> str:
        """Findings that overlap share one marker."""
        pieces, done = [], 0
        for start, end, kind, _ in sorted(findings, key=lambda finding: finding.start):
            if start >= done:
                pieces += [text[done:start], f"{MARKER_START}{kind}]"]
                self.removed[kind] += 1
            if end > done:
                pieces.append("\n" * text.count("\n", max(start, done), end))
                done = end
        return "".join([*pieces, text[done:]])


def redact(text: str, known: Collection[str] = (), keep: Collection[str] = ()) -> str:
    """The text with a marker for each secret."""
    return Redactor(known, keep).text(text)


def redact_json(value: Any, known: Collection[str] = (), name: str = "", keep: Collection[str] = ()) -> Any:
    """Decoded JSON with a marker for each secret. `name` is that of the member that holds the value."""
    return Redactor(known, keep).json(value, name)


def secrets_in(value: Any) -> dict[str, str]:
    """The secrets in a text or in decoded JSON, each with its kind."""
    redactor = Redactor()
    redactor.learn(value)
    return redactor.secrets


def is_credential(key: str) -> bool:
    """Whether a caller's API key looks real. Local servers take any key, so many are words such as `llama.cpp`."""
    from chapters.redaction import values

    if not values.may_be_secret(key) or values.is_guessable(key):
        return False
    is_passphrase = len(key) >= 20 and not re.search("key|token|local|llama|server", key, re.I)
    return values.is_password_like(key) or is_passphrase or bool(secrets_in(key))


def _outside(findings: list[Finding], text: str, keep: Collection[str]) -> list[Finding]:
    """The findings that lie neither within a marker nor within a value to keep."""
    if not findings:
        return findings
    protected = bytearray(len(text))
    for pattern in [_MARKER, *map(re.escape, keep)]:
        for found in re.finditer(pattern, text):
            protected[found.start() : found.end()] = b"\1" * len(found[0])
    return [finding for finding in findings if protected.find(0, finding.start, finding.end) >= 0]


def _map_strings(value: Any, name: str, change: Callable[[str, str], str]) -> Any:
    """The value with `change` applied to each string and the name that it goes by."""
    if isinstance(value, dict):
        label = next((value[member] for member in _NAMING_MEMBERS if isinstance(value.get(member), str)), "")
        return {change(key, ""): _map_strings(item, _name_of(key, label), change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, "", change) for item in value]
    if not isinstance(value, str):
        return value
    return _map_literals(value, change) if _is_json(value) else change(value, name)


def _map_literals(text: str, change: Callable[[str, str], str]) -> str:
    """JSON inside a string, as a call's arguments are, is changed as if decoded and keeps its layout."""
    label = ""

    def rewrite(found: re.Match[str]) -> str:
        nonlocal label
        member, value = found[1] or "", json.loads(found[2])
        changed = _map_strings(value, _name_of(member, label), change)
        label = value if member in _NAMING_MEMBERS else ""
        start = change(text[found.start() : found.start(2)], "")
        return start + (found[2] if changed == value else json.dumps(changed, ensure_ascii=False))

    return re.sub(_LITERAL, rewrite, text)


def _name_of(member: str, label: str) -> str:
    """In `{"name": "DB_PASSWORD", "value": …}`, the value goes by the name beside it."""
    return label if label and member.lower().endswith("value") else member


def _is_json(text: str) -> bool:
    try:
        return text.startswith(("{", "[")) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False
