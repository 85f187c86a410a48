"""Reading a request's values as the most lenient server would.

A value is sent on as it came, so it is for the server to refuse one that it cannot use.
"""

from chapters import codec
from chapters.codec import Json

OTHER_ROLE = "other"
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "observation"), "tool"),
}
_TRUE = ("true", "1", "yes", "on")


def role_of(item: Json) -> str:
    """A message's role in the message model. Chat templates define roles of their own, which become `OTHER_ROLE`."""
    name = item.get("role")
    if not isinstance(name, str):
        raise ValueError("a message's 'role' must be a string")
    return _ROLES.get(name.lower(), "tool" if item.get("tool_call_id") else OTHER_ROLE)


def text_from(value: object) -> str:
    """A value that is usually a string, such as an id or a call's arguments. A missing one is empty."""
    if value is None or isinstance(value, str):
        return value or ""
    return codec.decode(codec.dumps(value))


def object_from(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def object_in(fields: dict[str, bytes], name: str) -> Json:
    return object_from(codec.loads(fields.get(name, b"null")))


def text_in(fields: dict[str, bytes], name: str) -> str:
    return text_from(codec.loads(fields.get(name, b"null")))


def number_in(fields: dict[str, bytes], name: str, default: int) -> int:
    """A whole number, which vLLM also takes in quotes."""
    try:
        return int(float(codec.loads(fields.get(name, b"null"))))
    except (TypeError, ValueError, OverflowError):
        return default


def flag_in(fields: dict[str, bytes], name: str) -> bool:
    return str(codec.loads(fields.get(name, b"null"))).lower() in _TRUE
