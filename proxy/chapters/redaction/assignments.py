"""Values that a name introduces, in settings files, code, markup, command lines and sentences."""

import re
from collections.abc import Iterator

from chapters.redaction import evidence, names, values
from chapters.redaction.evidence import Form
from chapters.redaction.finding import Finding
from chapters.redaction.syntax import BARE, LONGEST_BARE, QUOTE, QUOTED

_LOOK_BACK = 100
_NAME_END = re.compile(r"[\w-]*+", re.ASCII)
_NAME_START = re.compile(r"[\w-]*+(?: (?i:ipa|ssecca|terces|esnecil)\b(?![-_.]))?", re.ASCII)  # read backwards

_CLOSE = rf"(?:{QUOTE}\]?|\*\*)?"
_TYPE = r"(?:\??[ \t]{0,9}:[ \t]*[&\w][\w&'<>\[\].|?, ]{0,40}?(?= ?=)|\[\w{0,20}\]| (?:string|\[\]byte|As String))?"
_SIGN = r"[ \t]{0,60}+(?P<sign>:=|\?=|=>|<-|:-(?=[^\s}]{1,200}\})|:(?!:)(?:\*\*)?|=(?![=~]))(?P<gap>[ \t]{0,60}+)"
_WRAPPER = r"(?:(?:\[\]byte|String::from|(?:new )?(?:Secret\w{0,9}|String)|Some|Buffer\.from|bytes|Field|bcrypt)\()?"
_NEW_LINE = r"[ \t]{0,9}[\r\n]{1,2}[ \t\d+→]{0,60}+"
_VALUE = rf"(?:{_WRAPPER}{QUOTED}|{BARE})"

_ASSIGNED = re.compile(
    rf"(?:{_TYPE}|{_CLOSE}){_SIGN}(?:(?:[|>][+-]?|\(){_NEW_LINE}|!!\w+ |&\w+ (?=\S+(?![^\r\n])))?{_VALUE}"
)
_LISTED = re.compile(rf"{_CLOSE} ?[:=](?: ?\[\s{{0,40}}|{_NEW_LINE}- ){_VALUE}")
_ASSIGNED_BELOW = re.compile(rf"{_CLOSE} ?[:=]{_NEW_LINE}{_VALUE}[,;]?(?![^\r\n])")
_IN_A_PAIR = re.compile(
    rf"{QUOTE}?(?:,?[ \t]*|,?{_NEW_LINE}| \{{[^{{}}]{{0,200}}?\s)(?:\S{{1,80}}[:-]\d+[:-] +)?"
    rf"{QUOTE}?(?:(?:Parameter)?[Vv]alue|default){QUOTE}?[ \t]{{0,20}}[:=] ?{_VALUE}"
)
_IN_TAGS = re.compile(
    rf"(?:</key>\s{{0,40}}<string|{QUOTE}>\s{{0,40}}<value|{QUOTE})?>(?:<!\[CDATA\[)?"
    r"(?P<quoted>[^<>\r\n]{1,4000}?)(?:\]\]>)?</"
)
_NEXT_ARGUMENT = re.compile(rf"{QUOTE}, ?(?:default ?= ?)?{QUOTED}")
_ONLY_ARGUMENT = re.compile(rf"\({QUOTED}[).]")
_FALLBACK = re.compile(rf"(?:{QUOTE}[)\]])? (?:\|\||\?\?|\?:|or|[!=]==?) {QUOTED}")
_SPACED = re.compile(
    r"`?(?P<prose> for \S{1,40}(?: is|:)| (?:is|was|to|is now|is set to):?| --body| [0-9])?"
    rf"(?:[ \t]{{1,60}}+\|)?[ \t]{{1,60}}+{_VALUE}"
)

# What stands before a name, on its line.
_TAKES_A_PAIR = re.compile(
    rf"(?i:set|put|add|define|env|fetch|header|property|config|\.get)\w{{0,20}}\( ?{QUOTE}[\w.:]*\Z"
)
_OPENS_A_TAG = re.compile(rf"(?:<[\w:.]*|<key>[\w.]*|\b(?:name|key)={QUOTE}[\w:.]*)\Z")
_DECLARES = re.compile(
    r"(?:\b(?:ENV|ARG|setx|setenv|SetEnv)|#\s{0,9}define|\(def\w*|\(setq|\bmysqladmin .*|\bset -[a-zA-Z]{1,3}"
    r"|\bconfig(?:ure)? set|\bmachine \S+ .*|\blogin \S+)\s+[\w.]*\Z"
)
_VALUE_FIRST = re.compile(rf"- value: {_VALUE}{_NEW_LINE}name: {QUOTE}?\Z")
_FRESH_LINE = re.compile(r"(?:^|[\r\n]|\S[:-]\d+[:-])[\d>+→#/ \t-]*+(?:export )?(?:[\w-]+\.)*\Z")
_LINE_END = re.compile(r"[ \t]{0,60}+(?:$|[\r\n]|(?<=\s)#)")
_DIRECTIVE = re.compile(r"requirepass|masterauth|rootpw|bindpw|\w+_pass(?:word)?")
_NEXT_FIELD = re.compile(r"[&;,?][\w .-]{1,40}=|;$|</\w")
_REST_OF_WORD = re.compile(r"""[^\s"'`\\]*""")
_REST_OF_SETTING = re.compile(r"(?:(?<=\w)'\w+)?(?:(?: [A-Za-z]+){1,7}(?![^\r\n]))?")


def find(text: str, lowered: str) -> Iterator[Finding]:
    position = 0
    for hint in names.HINT.finditer(lowered):
        if hint.start() < position:
            continue
        position = _end_of(_NAME_END, text, hint.end())
        before = text[max(0, hint.start() - _LOOK_BACK) : hint.start()]
        start = hint.start() - _end_of(_NAME_START, before[::-1], 0)
        name = text[start:position]
        if len(name) > _LOOK_BACK or not names.suspicion(name) or text.endswith("::", 0, start):
            continue
        for begins, value, form in _candidates(name, text[max(0, start - _LOOK_BACK) : start], text, position):
            if evidence.is_secret(name, value, form):
                end = begins + len(value)
                if form != "literal" and len(value) >= LONGEST_BARE - 1:
                    end = _end_of(_REST_OF_WORD, text, end)
                yield Finding(begins, end, "secret", text[begins:end])
                position = max(position, end)
                break


def _candidates(name: str, before: str, text: str, at: int) -> Iterator[tuple[int, str, Form]]:
    """Each way to read a value after the name that ends `at`: where it starts, its text, and its form."""
    found = _ASSIGNED.match(text, at)
    if found:
        yield _assigned(name, before, found)
    found = _ASSIGNED_BELOW.match(text, at) or _LISTED.match(text, at)
    if found:
        yield _as_word(found)
    found = _VALUE_FIRST.search(before)
    if found:
        start, value, form = _read(found, "line")
        yield at - len(name) - len(before) + start, value, form
    found = _IN_A_PAIR.match(text, at)
    if found:
        yield _read(found, "line")
    found = _IN_TAGS.match(text, at)
    if found and _OPENS_A_TAG.search(before):
        yield _read(found, "literal")
    found = _NEXT_ARGUMENT.match(text, at)
    if found and _TAKES_A_PAIR.search(before):
        yield _read(found, "literal")
    found = _ONLY_ARGUMENT.match(text, at)
    if found:
        yield (
            _read(found, "literal") if name.startswith(("set", "Set", "with", "With", "PASSWORD")) else _as_word(found)
        )
    found = _FALLBACK.match(text, at)
    if found:
        yield _read(found, "literal") if name.isupper() else _as_word(found)
    found = _SPACED.match(text, at)
    if found:
        yield from _spaced(name, before, found)


def _assigned(name: str, before: str, found: re.Match[str]) -> tuple[int, str, Form]:
    start, value, form = _read(found, "word")
    if form == "literal":
        # In `shown ? "password" : "text"`, what follows the name is not its value.
        is_choice = before.rstrip("\"'").endswith("? ")
        return (start, value, "word" if is_choice else form)
    text, is_tight = found.string, found["sign"] in ("=", ":-") and not found["gap"]
    line = _FRESH_LINE.search(before)
    if is_tight and line and name.isupper() and not value.endswith(",") and not found["bare"].endswith((",", ";")):
        end = _end_of(_REST_OF_SETTING, text, found.end())
        return start, text[start:end], "setting"
    is_parameter = before.endswith(("?", "&", ";", "=")) or name.startswith("-")
    is_property = re.search(r"""(?:\s-D|\s--|--set |["'])[\w.-]*\Z""", before) or "&" in found["bare"]
    is_argument = before.endswith(("(", ", ")) or found["bare"].endswith(",")
    if is_tight and (is_parameter or is_property or (name.isupper() and not is_argument)):
        return start, value, "setting"
    is_in_address = found["sign"] == ":" and not found["gap"] and before.endswith(":")
    if is_in_address or not _LINE_END.match(text, start + len(value)):
        return start, value, "word"
    if found["sign"].startswith(":") and found["sign"] != ":=":
        return start, value, "line" if line or not value.islower() or len(value) >= 8 else "word"
    # Code that assigns one variable to another is nearly always indented, and settings files are not.
    is_flush = line and not re.search(r"(?:^|[\r\n\t→])[+-]?(?:  |\t)[\s\w.]*\Z", before)
    is_variable = ("_" in value and value.isidentifier() and value.islower()) or (
        value.lstrip("-").isdigit() and name.isupper()
    )
    return start, value, "line" if is_flush and not is_variable else "word"


def _spaced(name: str, before: str, found: re.Match[str]) -> Iterator[tuple[int, str, Form]]:
    """Only a space parts the name from the value, as it parts any two words of a sentence."""
    start, value, form = _read(found, "word")
    if value.startswith(("-", "=", ":")) and not values.is_random(value):
        return
    is_flag = name.startswith("-") and not before[-1:].isalnum()
    ends_line = _LINE_END.match(found.string, found.end())
    if names.is_short(name) and not is_flag:
        return
    if found["prose"]:
        is_chosen = found["quote"] in ("'", '"') or len(values.pieces(value)) >= 3
        yield start, value, "line" if is_chosen and "pass" in name.lower() and "_" not in value else "word"
    elif is_flag:
        is_help = value.isupper() and value.replace("_", "").isalpha()
        is_prose = value.isalpha() and value.lower() == value and len(value) < 9
        if not is_help:
            yield start, value, "word" if is_prose else "setting"
    elif _DECLARES.search(before[-60:]):
        yield start, value, form if form == "literal" or "define" in before[-12:] else "setting"
    elif form == "literal" and re.fullmatch(r"PASSWORD|password|\w+_pass(?:word)?", name):
        yield start, value, form
    elif ends_line and _FRESH_LINE.search(before) and (_DIRECTIVE.fullmatch(name) or _is_netrc(name, before)):
        yield start, value, "line"
    elif names.suspicion(name) > names.Suspicion.FAINT:
        yield start, value, "word"


def _is_netrc(name: str, before: str) -> bool:
    return name == "password" and bool(re.search(r"\b(?:machine|login|user) +\S+\s", before))


def _read(found: re.Match[str], bare_form: Form) -> tuple[int, str, Form]:
    if found["quoted"] is not None:
        return found.start("quoted"), found["quoted"], "literal"
    value = _NEXT_FIELD.split(found["bare"], maxsplit=1)[0].rstrip(",;:")
    value = value if value.endswith("..") else value.removesuffix(".")
    if not re.search(r"[(\[{]", value):
        value = value.rstrip(")]},")
    return found.start("bare"), value, bare_form


def _as_word(found: re.Match[str]) -> tuple[int, str, Form]:
    """For a place that often holds other text, even in quotes."""
    start, value, _ = _read(found, "word")
    return start, value, "word"


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
