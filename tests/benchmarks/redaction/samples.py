"""Texts with one secret each, in a known place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.benchmarks.redaction.values import MAKERS

_SLOT = re.compile("§([a-z]+)§")
_CODE = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```|^`([^`\n]+)`$", re.M | re.S)
_THING = r"(?:password|passphrase|token|(?:api|access|secret|license)[-_ ]?key|client[-_ ]?secret)"
_PLACEHOLDER = re.compile(
    rf"(?:<|(?<!\$)\{{\{{)(?:[a-z]+[-_ ]){{0,3}}{_THING}(?:>|\}}\}})"
    rf"|(?<![\w$<{{./-])(?<!\[[\"'])(?:(?:your|my|some)(?:[-_](?:[a-z]+[-_]){{0,2}})?(?:secret)?{_THING}(?:[-_]here)?"
    r"|my-secret-pw|change[-_]?me|s3cr3t|supersecret)(?![\w>}(./-]|\s*[=:])",
    re.I,
)


@dataclass(frozen=True)
class Sample:
    form: str
    text: str
    secret: str


def filled(forms: list[str], times: int, seed: int) -> list[Sample]:
    """Each form has one slot, such as `§password§`, that names a maker of secrets."""
    random, samples = Random(seed), []
    for form in forms * times:
        before, kind, after = _SLOT.split(form)
        secret = MAKERS[kind](random)
        samples.append(Sample(form, before + secret + after, secret))
    return samples


def written() -> list[str]:
    return Path(__file__).with_name("held_out.txt").read_text(encoding="utf-8").rstrip().split("\n----\n")


def documented(folders: list[Path]) -> list[str]:
    """Other people's code examples, with a slot where they wrote a placeholder such as `<your-password>`."""
    pages = (path.read_text(errors="replace") for folder in folders for path in sorted(folder.rglob("*.md")))
    blocks = (found[1] or found[2] or "" for page in pages for found in _CODE.finditer(page))
    return list(dict(pair for block in blocks for pair in _slotted(block)).values())


def _slotted(block: str) -> Iterator[tuple[str, str]]:
    """For each placeholder, its line, by which repeats are dropped, and that line among its neighbours."""
    for found in _PLACEHOLDER.finditer(block):
        if "§" in block or "</" + found[0][1:] in block:
            continue
        kind = "password" if re.search("pass|pw|change|s3|super", found[0], re.I) else "key"
        before, after = block[: found.start()].split("\n")[-5:], block[found.end() :].split("\n")[:3]
        yield f"{before[-1]}§{after[0]}".strip(), "\n".join(before) + f"§{kind}§" + "\n".join(after)
