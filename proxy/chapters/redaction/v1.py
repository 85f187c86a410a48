"""The redactor that version 1 tapes were written with. It is part of their format, so it must not change.

Such a tape holds requests as this module left them, and a request matches only if it loses the same text again.
Nothing else may use it: it misses common secrets and alters ordinary code.
"""

import json
import re
from collections.abc import Collection
from functools import lru_cache, partial
from typing import Any, Literal

_PASSES = 4  # removing one secret can uncover the edge of another
_LONGEST_KEY = 16_000
_EDGE = r"(?:(?<![\w-])|(?<=\\[nrt]))"  # in escaped text, a line starts after the letter of `\n`
_FORMATS = {
    "api-key": r"sk-(?=[\w-]{0,80}[A-Z0-9])[\w-]{20,}|(?:gsk_|xai-|pplx-|r8_|csk-)[A-Za-z0-9]{30,}|nvapi-[\w-]{30,}",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "gitlab-token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}",
    "google-key": r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",
    "hugging-face-token": r"hf_[A-Za-z0-9]{30,}",
    "slack-token": r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}",
    "stripe-key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    "registry-token": r"npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{20,}|dckr_pat_[\w-]{20,}",
    "service-token": r"SG\.[\w-]{16,}+\.[\w-]{16,}|do[opr]_v1_[a-f0-9]{40,}|shp(?:at|ss|ca)_[a-f0-9]{32,}"
    r"|hv[sb]\.[\w-]{24,}|tskey-[\w-]{20,}|\d{8,10}:AA[\w-]{30,}",
    "jwt": r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    "private-key": r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
}
_FORMAT = re.compile(_EDGE + "(?:" + "|".join(f"({pattern})" for pattern in _FORMATS.values()) + ")", re.ASCII)
_KINDS = list(_FORMATS)

# Secrets known by what stands before them, which is group 1.
_AFTER = [
    (
        "password",
        r"(://[^\s:/@\"'\\\[]*+:)(?!\d+/)(?:(?!://)[^\s\"'\\]){1,256}?(?=@[\w.\[\]:-]++(?![^\s/\"',]{0,256}@))",
    ),
    ("password", r"(<(?i:password|secret|api_?key)>)[^<\n]{1,256}(?=</)"),
    ("token", r"(://)(?=[A-Za-z]*+\d)[A-Za-z0-9]{20,}+(?=@\w)"),
    ("password", r"(curl\b[^\n]{0,200}? (?:-u|--user)[ =][\"']?[\w.@-]++:)[^\s\"'\\]+"),
    ("token", r"((?:Bearer|bearer) +)(?=[A-Za-z._~+/-]*+\d|[\w-]{32})[\w.~+/-]{8,}=*"),
    ("token", r"([Aa]uthorization\\?[\"']?[:=] *\\?[\"']?(?:Basic|Bearer|[Tt]oken) +)[\w.~+/-]{6,}=*"),
    ("token", r"([?&](?:key|sig|signature|X-Amz-Signature)=)[\w%.~+/-]{16,}=*"),
    ("webhook", r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]{20,}"),
]
_IN_CONTEXT = [(kind, re.compile(pattern, re.ASCII)) for kind, pattern in _AFTER]

_ARMOUR = re.compile(r"(-----(?:BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)")
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{40,}=*")

_ASSIGNMENT = re.compile(
    _EDGE + r"(?<!\\)(?:(?P<name>[\w-]++)(?:\\?[\"']\]?)?(?:: ?(?:str|string|String)(?= ?=))?"
    r"(?P<sign>[ \t]*+(?::=|=>|:(?!:)|=(?!=))[ \t]*+)|(?P<flag>--[\w-]++) (?!-))",
    re.ASCII,
)
_VALUE = re.compile(
    r"""\\"(?P<escaped>[^"\n]{0,4000}?)\\"|"(?P<double>(?:[^"\\\n]|\\.){0,4000}+)"|'(?P<single>[^'\n]{0,4000}+)'"""
    r"""|(?P<bare>[^\s"'`\\]{1,100})"""
)
_REST_OF_WORD = re.compile(r"""[^\s"'`\\]*""")
_LITERAL = re.compile(r'(?:"([\w.-]++)"\s*+:\s*+)?("(?:[^"\\]++|\\.)*+")')
_NEXT_FIELD = re.compile(r"[&;,][\w -]{1,40}=")
_LINE_END = re.compile(r"[ \t]*+(?:$|[\r\n#]|\\[nr])")
_LINE_START = re.compile(r"(?:^|\n|\\n|\S:)[ \t\d>+→-]*+(?:export )?\Z")  # grep puts `path:12:` before a line
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SURE = re.compile(
    r"pass(?:word|wd|phrase)\b|secret\b|\w (?:pass|pwd)$"
    r"|(?:api|access|private|auth|signing|encryption|master|account|license) ?key\b"
)
_LIKELY = re.compile(r"(?:token|\bauth|\bcredentials?|\w key|\bcookie)(?: (?:prod\w*|dev|staging|test|live|old|new))?$")
_ABOUT = re.compile(  # names for something about a secret
    r"^(?:is|has|use|no|show|max|min|num|first|second)\b|(?:public|primary|foreign|cache|sort) key$|\b(?:file|path|dir"
    r"|url|name|id|ref|env|var|len|length|count|type|field|label|header|prompt|error|message|pattern|required)$"
)
_STAND_IN = re.compile(
    r"\s*|\$(?:[{(].*|[A-Z_][A-Z0-9_]*|[a-z_]+|\d)|\{.*\}|<.*>|%\w+%?|%\(.*|[*xX.…]+|[|>][+-]?|\[REDACTED:.*"
    r"|[~.]{0,2}/[a-z0-9_./-]*|(?i:true|false|null|none|nil|undefined|yes|no|on|off|[01])"
)
_CODE = re.compile(
    r"[(\[{<].*|[!&*]*[A-Za-z_$][\w$.?:]*[(\[<].*|[!&*]*[A-Za-z_$]+(?:(?:\??\.|->|::)[A-Za-z_]+\d?)+!?|[A-Z]+(?:_[A-Z]+)+"
)
_TYPE = re.compile(
    r"str|string|bytes|int|number|bool|boolean|any|unknown|text|required|optional|\w+[A-Z]\w*|String|Any"
)
_ENV_VALUE = re.compile(r"""(?:[^\s"'`\\]|(?<=\w)'(?=\w))++(?:[A-Za-z ]*[A-Za-z](?=$|[\r\n]|\\n))?""")
_ENV_CODE = re.compile(r"[(\[{<].*|[\w.]+[(\[](?:.*[)\]])?|.*[,;]|(?:process|os|env|self|settings|config)\.[\w.]+")

Suspicion = Literal["", "likely", "sure"]


def redact(text: str, known: Collection[str] = ()) -> str:
    """The text with a marker for each secret. `known` are secrets to remove whatever they look like."""
    for secret in known:
        text = text.replace(secret, _marker("api-key"))
    for _ in range(_PASSES):
        before, text = text, _assignments(_formats(_private_keys(text)))
        if text == before:
            break
    return text


def redact_json(value: Any, known: Collection[str] = (), name: str = "") -> Any:
    """Decoded JSON with every string redacted. A member's name counts as it does in an assignment."""
    if isinstance(value, dict):
        return {redact(key, known): redact_json(item, known, key) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_json(item, known) for item in value]
    if not isinstance(value, str):
        return value
    if _is_json(value):
        return _literals(value, known)
    text = redact(value, known)
    return _marker("secret") if _suspicion(name) and _is_secret_literal(name, text) else text


def _is_json(text: str) -> bool:
    try:
        return text.startswith(("{", "[")) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False


def _literals(text: str, known: Collection[str]) -> str:
    """JSON inside a string, as a call's arguments are, loses what it would lose decoded and keeps its layout."""

    def rewrite(found: re.Match[str]) -> str:
        value = redact_json(json.loads(found[2]), known, found[1] or "")
        member = redact(text[found.start() : found.start(2)], known)
        return member + (json.dumps(value, ensure_ascii=False) if "[REDACTED:" in value else found[2])

    return _LITERAL.sub(rewrite, text)


def _marker(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def _formats(text: str) -> str:
    text = _FORMAT.sub(lambda found: _marker(_KINDS[(found.lastindex or 1) - 1]), text)
    for kind, pattern in _IN_CONTEXT:
        text = pattern.sub(partial(_after_context, kind), text)
    return text


def _after_context(kind: str, found: re.Match[str]) -> str:
    return found[0] if _STAND_IN.fullmatch(found[0], len(found[1])) else found[1] + _marker(kind)


def _private_keys(text: str) -> str:
    """An excerpt may hold only one end of a key, and code may name both ends with no key between."""
    pieces, marker = _ARMOUR.split(text), _marker("private-key")
    for index in range(0, len(pieces), 2):
        body = pieces[index]
        opened = index > 0 and "BEGIN" in pieces[index - 1]
        closed = index + 1 < len(pieces) and "END" in pieces[index + 1]
        if opened and closed and len(body) < _LONGEST_KEY and _is_key(body):
            lines = body.count("\n")
            pieces[index] = "\n" * min(lines, 1) + marker + "\n" * (lines - 1)
        elif opened:
            pieces[index] = _KEY_LINE.sub(marker, body[:_LONGEST_KEY]) + body[_LONGEST_KEY:]
        elif closed:
            pieces[index] = body[:-_LONGEST_KEY] + _KEY_LINE.sub(marker, body[-_LONGEST_KEY:])
    return "".join(pieces)


def _is_key(body: str) -> bool:
    return bool(_KEY_LINE.search(body) or (re.search(r"\w{8}", body) and not re.search(r"[\"'`(){}\[]", body)))


def _assignments(text: str) -> str:
    pieces, done = [], 0
    for found in _ASSIGNMENT.finditer(text):
        name = found["name"] or found["flag"]
        if found.start() < done or not _suspicion(name) or not (value := _VALUE.match(text, found.end())):
            continue
        if line := _env_value(found):
            pieces += [text[done : line.start()], _marker("secret")]
            done = line.end()
            continue
        form = value.lastgroup or "bare"
        start, secret = value.start(form), value[form]
        if form == "bare":
            secret = _NEXT_FIELD.split(secret, maxsplit=1)[0].rstrip(",;)]}:.")
        if _is_secret_word(found, secret) if form == "bare" else _is_secret_literal(name, secret):
            pieces += [text[done:start], _marker("secret")]
            done = start + len(secret)
            if form == "bare" and done == value.end() and (rest := _REST_OF_WORD.match(text, done)):
                done = rest.end()  # a word is judged by its start, however long it is
    return "".join([*pieces, text[done:]])


def _env_value(found: re.Match[str]) -> re.Match[str] | None:
    """A line such as `NAME=value` is seldom code, so there a value may hold dots, brackets and spaces."""
    if found["sign"] != "=" or not found["name"].isupper() or not _starts_line(found):
        return None
    value = _ENV_VALUE.match(found.string, found.end())
    word = value[0].partition(" ")[0][:200] if value else ""
    return value if _is_secret_literal(found["name"], word) and not _ENV_CODE.fullmatch(word) else None


def _starts_line(found: re.Match[str]) -> bool:
    return bool(_LINE_START.search(found.string[max(0, found.start() - 60) : found.start()]))


@lru_cache(maxsize=4096)
def _suspicion(name: str) -> Suspicion:
    words = " ".join(_WORDS.findall(name[-100:])).lower()
    if _ABOUT.search(words):
        return ""
    return "sure" if _SURE.search(words) else "likely" if _LIKELY.search(words) else ""


def _is_secret_literal(name: str, value: str) -> bool:
    """A parser has tokens and a table has keys, so those names need a value that looks the part."""
    if _STAND_IN.fullmatch(value):
        return False
    if _suspicion(name) == "sure":
        return True
    shouted = name.isupper() and name.endswith("_TOKEN")
    generated = len(value) >= 8 and re.search(r"\d|^[a-z]{16,}$|[a-z][A-Z].*[a-z][A-Z].*[a-z][A-Z]", value[:100])
    return " " not in value and bool(generated or (shouted and len(value) >= 6))


def _is_secret_word(found: re.Match[str], value: str) -> bool:
    """With no quotes around it, a value is data in a settings file and an expression in code."""
    name, sign, text = found["name"] or found["flag"], found["sign"] or " ", found.string
    if _CODE.fullmatch(value) or not _is_secret_literal(name, value):
        return False
    if sign == "=" and (name.isupper() or name.startswith("--")):
        return True
    if not re.fullmatch(r"[A-Za-z_-]+", value):
        variable = all(map(str.isidentifier, value.split("."))) and ("." in value or _suspicion(value))
        return not (variable and sign == " = ")
    alone = (sign.strip() == ":" or _starts_line(found)) and _LINE_END.match(text, found.end() + len(value))
    named = (_TYPE.fullmatch(value) and len(value) < 24) or (sign == "=" and _suspicion(value))
    return bool(alone and not named and value != name and (sign == "=" or sign.strip() == ":"))
