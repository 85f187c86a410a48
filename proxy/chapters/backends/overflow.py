"""Reading a server's complaint that a prompt was too long. Each server, and each version, words it differently."""

import re
from dataclasses import dataclass

from chapters.errors import ServerError

_OVERFLOW = re.compile(
    r"exceeds the available context size|maximum context length|longer than the maximum model length"
    r"|exceeds the max_model_len"
    r"|cannot be greater than max_model_len|exceeds the maximum allowed length|Trying to keep the first \d+ tokens"
    r"|n_keep: \d+ ?>= ?n_ctx|max_completion_tokens'? is too large|longer than the model's context length"
    r"|exceeds? (?:the )?context (?:window|length)|prompt is too long|greater than the context length",
    re.I,
)
_WINDOW = re.compile(
    r"(?:available context size \(|context length (?:is |of |of only |\()|model length (?:of |is |\()"
    r"|allowed length \(|context window of |tokens > |n_ctx: |supports at most "
    r"|max_model_len ?[=(]? ?(?:max_total_tokens ?= ?)?)(\d+)",
    re.I,
)
# vLLM's "at least N input tokens" is only its limit plus one, so it is not listed.
_PROMPT = re.compile(
    r"request \((\d+) tokens\)|too long: (\d+) tokens|(?:request has|prompt contains) (\d+) input tokens"
    r"|(\d+) tokens from the input messages|prompt length (\d+)"
    r"|(?:input|prompt|input length) \((?:length )?(\d+)(?: tokens)?\)",
    re.I,
)
_NO_OUTPUT = "max_tokens must be at least 1, got 0"  # which vLLM also says of a prompt that fills the window
_PICTURES = re.compile(r"\bimage(?:s|\(s\)| count| items)|one image|张图|个图", re.I)
_TOO_MANY = re.compile(r"at most|too m[au]|limit|max|up to|exceed|only|最多", re.I)
_TOO_LARGE = re.compile(r"size|large|[kmg]i?b\b|bytes|pixel|dimension|resolution|token|rate", re.I)
_COUNT = re.compile(r"(?<![\w.])\d{1,3}(?![\w]|\.\d)|\bone(?= image)", re.A)


@dataclass(frozen=True)
class Overflow:
    """What the server let slip about its window and the prompt's size, or else about the `pictures` that it takes."""

    window: int | None
    prompt: int | None
    pictures: int | None = None


def overflow_in(error: ServerError, wanted_output: bool = True) -> Overflow | None:
    """Read an error as a prompt that was too long, if it is one. `wanted_output` is false if the limit was zero."""
    text = str(error)
    if wanted_output and _NO_OUTPUT in text:
        return Overflow(None, None)
    kinds = error.details.get("type"), error.details.get("code")
    if (
        "exceed_context_size_error" not in kinds
        and "context_length_exceeded" not in kinds
        and not _OVERFLOW.search(text)
    ):
        pictures = _most_pictures(text)
        return Overflow(None, None, pictures) if pictures else None
    return Overflow(
        _number(error.details.get("n_ctx"), _WINDOW, text), _number(error.details.get("n_prompt_tokens"), _PROMPT, text)
    )


def pool_is_full(error: ServerError) -> bool:
    """llama.cpp's slots can share one pool. When others have filled it, the window is as large as ever."""
    return "Context size has been exceeded" in str(error)


def _most_pictures(text: str) -> int:
    """The limit in a complaint of too many pictures, which is the smaller of the counts that it gives. Else 0."""
    if not (_PICTURES.search(text) and _TOO_MANY.search(text)) or _TOO_LARGE.search(text):
        return 0
    counts = _COUNT.findall(re.sub(r"\(or defaulted to \d+\)", "", text))
    return min((1 if count == "one" else int(count) for count in counts), default=0)


def _number(given: object, pattern: re.Pattern[str], text: str) -> int | None:
    if isinstance(given, int) and given > 0:
        return given
    match = pattern.search(text)
    return int(match[match.lastindex]) if match and match.lastindex else None
