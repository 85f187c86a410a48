"""Every secret in a text, from all the detectors, through colour codes, escapes and base64."""

import re
from collections.abc import Iterator

from chapters.redaction import assignments, encoded, evidence, formats, places, private_keys, rows, values
from chapters.redaction.finding import Finding
from chapters.redaction.plain import COLOUR, Plain
from chapters.redaction.repeats import Repeats

_DEEPEST = 3  # base64 within base64
_SHORTEST_REPEATED = 6
_LOGIN = re.compile(r"[\w.@-]+:(\S+)")


def findings(text: str, repeats: Repeats, name: str = "", depth: int = 0) -> Iterator[Finding]:
    """They may overlap, and the first says most about the kind. `name` is that of a JSON member that holds the text."""
    plain = Plain(text)
    lowered = plain.text.encode("ascii", "replace").lower().decode()  # `str.lower` can change the length
    found = [
        *formats.find(plain.text),
        *private_keys.find(plain.text),
        *places.find(plain.text, lowered),
        *rows.find(plain.text, lowered),
        *assignments.find(plain.text, lowered),
        *repeats.find(plain.text),
    ]
    for start, end, spelled in encoded.runs(plain.text) if depth < _DEEPEST else ():
        found += (inner._replace(start=start, end=end) for inner in findings(spelled, repeats, depth=depth + 1))
    yield from map(plain.located, found)
    if plain.text != text:
        # A colour code may be all that parts a key from the word before it, and a secret may hold `\n` as two letters.
        yield from formats.find(COLOUR.sub(lambda code: " " * len(code[0]), text))
        yield from repeats.find(text)
    if name and not found and "\n" not in text.strip() and evidence.is_secret(name, text.strip(), "literal"):
        yield Finding(0, len(text), "secret", text.strip())


def worth_repeating(secret: str) -> list[str]:
    """The values to look for elsewhere. Removing every `admin` would ruin a text, and give the password away."""
    spelled = encoded.decoded(secret).strip()
    login = _LOGIN.fullmatch(spelled)
    candidates = [secret, login[1] if login else spelled]
    return [value for value in candidates if _is_distinctive(value)]


def _is_distinctive(value: str) -> bool:
    is_short_word = len(value) < 8 and value.isalpha() and value.islower()
    if len(value) < _SHORTEST_REPEATED or is_short_word:
        return False
    return values.may_be_secret(value) and not values.is_guessable(value)
