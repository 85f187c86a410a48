"""A token estimate that needs no tokenizer. Each conversation scales it by what its server reports."""

import string

from chapters.codec import encode

_CLASSES = {"a": string.ascii_lowercase, "A": string.ascii_uppercase, "0": string.digits, " ": " \t", "\n": "\r\n"}
_CLASS_OF = {ord(member): name for name, members in _CLASSES.items() for member in members}
_TABLE = bytes(ord(_CLASS_OF.get(byte, "." if byte < 128 else "h")) for byte in range(256))

# Fitted to agent transcripts. A flat four bytes a token is threefold out on hashes, base64 and numbers.
_COSTS = {b"a": 0.17, b"A": 0.55, b"0": 1.2, b".": 0.3, b"\n": 1.0, b"h": 0.45, b" a": 0.4, b".a": 1.2, b"aA": 1.4}
_SAMPLES, _SAMPLE = 64, 4096


def weigh(text: str) -> int:
    if len(text) > 2 * _SAMPLES * _SAMPLE:
        stride = len(text) // _SAMPLES
        sample = "".join(text[start : start + _SAMPLE] for start in range(0, stride * _SAMPLES, stride))
        return weigh(sample) * len(text) // len(sample)
    classes = encode(text).translate(_TABLE)
    return round(sum(classes.count(pattern) * cost for pattern, cost in _COSTS.items()) + len(classes) / 200)
