"""A request's top-level fields, which the dialects name differently and use alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import PromptHeader
from chapters.dialects.base import Request, array_of
from chapters.dialects.content import texts_of
from chapters.dialects.lenient import OTHER_ROLE, flag_in, number_in, role_of, text_in


@dataclass(frozen=True)
class Envelope:
    """The names of the fields that hold the history, the limits on output, and a system prompt that stands apart."""

    history: str
    limits: tuple[str, ...]
    system: str = ""

    def open(self, fields: dict[str, bytes], structured: bool, choices: int = 1) -> Request:
        items = array_of(fields, self.history)
        if not items:
            raise ValueError(f"'{self.history}' must be an array of at least one message")
        system = fields.get(self.system, b"null") if self.system else b"null"
        if _is_item(system):
            raise ValueError(f"'{self.system}' must be a string or an array")
        apart = [] if system == b"null" else [system]
        leading = _count_leading(items)
        limits = (number_in(fields, name, 0) for name in self.limits)
        stream = flag_in(fields, "stream")
        if fields.get("stream", b"null") != b"null":  # servers differ on "true" and 1, and the reply must be readable
            fields = fields | {"stream": codec.dumps(stream)}
        return Request(
            fields | {self.history: b""},
            _header((*apart, *items[:leading]), fields.get("tools", b"null")),
            items[leading:],
            model=text_in(fields, "model"),
            stream=stream,
            output_limit=min((limit for limit in limits if limit > 0), default=None),
            choices=choices,
            structured=structured,
        )

    def prompt(self, header: PromptHeader, items: Iterable[bytes], tools: Sequence[bytes]) -> dict[str, bytes]:
        """The fields that the model reads. `items` and `tools` follow the header's own."""
        fields = {self.system: header.wire[0]} if header.wire and not _is_item(header.wire[0]) else {}
        fields[self.history] = codec.join_array([*filter(_is_item, header.wire), *items])
        return fields | ({"tools": codec.join_array([*header.tools, *tools])} if header.tools or tools else {})

    def close(self, request: Request, prompt: dict[str, bytes], limit: int | None, extras: Json) -> dict[str, bytes]:
        """The request with another prompt, asking for no more output than `limit`."""
        fields = {name: codec.dumps(value) for name, value in extras.items()} | request.fields | prompt
        for name in self.limits:
            if limit is not None and number_in(fields, name, 0) > limit:
                fields[name] = b"%d" % limit
        return fields


def _is_item(part: bytes) -> bool:
    """Whether a part of a header is a message, and not a system prompt that has a field of its own."""
    return part.startswith(b"{")


def _count_leading(items: Sequence[bytes]) -> int:
    """How many items belong to the header: system messages, and a template's own roles before the first request."""
    roles = list(takewhile(("system", OTHER_ROLE).__contains__, map(_role, items)))
    if OTHER_ROLE in roles and [_role(item) for item in items[len(roles) : len(roles) + 1]] != ["user"]:
        return roles.index(OTHER_ROLE)
    return len(roles)


def _role(item: bytes) -> str:
    fields = codec.split_object(item) if _is_item(item) else {}
    name = text_in(fields, "role")
    return name and role_of({"role": name, "tool_call_id": text_in(fields, "tool_call_id")})


@lru_cache(maxsize=32)
def _header(system: tuple[bytes, ...], tools: bytes) -> PromptHeader:
    codec.decode(tools)  # bytes that are not UTF-8 must fail here, where that is the request's fault
    contents = (codec.loads(part).get("content") if _is_item(part) else codec.loads(part) for part in system)
    text = "\n".join(text for content in contents for text in texts_of(content))
    return PromptHeader(system, tuple(array_of({"tools": tools}, "tools")), text)
