"""What a value looks like by itself: a stand-in, a dummy, an easy guess, or the output of a random generator."""

import re

from chapters.redaction.finding import MARKER_START

_JUDGED = 200  # a long value is judged by its start
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_UNPRONOUNCEABLE = re.compile(r"^[^aeiouy]+$|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouy]{2}")
_HEX = re.compile(r"(?:0x)?(?=.*\d)(?=.*[a-f])[0-9a-f-]{16,}", re.I)
_ONE_TOKEN = re.compile(r"[!-~]+")
_STAND_IN = re.compile(
    r"""[\W_]* | [xX*.…_-]+ | .*(?:\.\.\.|…|\*\*\*|[xX]{6}).*  # empty, or blanked out
    | .*(?:\$[{(]|\{\{|[#%]\{|%\(\w+\)s).* | .*\{[\w.\[\]!:]*\}.* | \{.* | <.*> | <[A-Za-z_-]*
    | \[[A-Za-z_ -]*\]?
    | \$(?:[A-Z_][A-Z0-9_]*|[a-z][A-Za-z_]*|\d|env:\w+) | %\w+% | (?:%[sdr]\W?)+ | @\w+@
    | __\w+__ | [:@][a-z_]+ | \\\w | .*\\[xuU][0-9a-f]{2}.*
    | (?:~|\.{0,2})/[a-z0-9_./-]* | [\w./-]+\.(?:pem|key|crt|txt|json|ya?ml|env|py|js|ts|html|md)  # files
    | [a-z][a-z+]*://.* | arn:.* | ENC[\[(].*  # held elsewhere, or encrypted
    | [\^~<>=]+\ ?\d[\w.<>=|^~\ *-]* | v?\d+\.\d+\.[\dx][\w.-]* | \d\.\d  # versions
    | (?i:true|false|null|none|nil|undefined|yes|no|on|off|-?\d|password|passwd|pass|pwd|secret|token|key
        |string\??|value|required|optional|redacted|hidden|omit|include|same-origin|empty|unset|default|auto
        |await|new|latest|workspace:.*)""",
    re.X | re.S,
)
_DUMMY_WORDS = (
    "test tests testing dev development dummy fake mock mocked stub example sample placeholder demo your insecure "
    "changeme changeit change replace todo fixme unused invalid wrong not no foo foobar xxx here anything "
    "whatever llama ollama vllm lm lmstudio"
)
_COMMON_WORDS = (
    "password passwd passw rd passphrase pass pwd pw secret token key api access auth jwt session app db client "
    "refresh admin root user guest my some super very top the a an is it me this in for only of to new old bad good "
    "asdf valid local value real strong secure long random bar baz hello world qwerty letmein hunter "
    "postgres mysql redis minio sk abc abcd abcde abcdef def xyz p ssw ssword s cr t cret"
)
_DUMMY = re.compile("|".join(_DUMMY_WORDS.split()), re.I)
_ALL_COMMON = re.compile("(?:{}){{1,6}}".format("|".join(f"{_DUMMY_WORDS} {_COMMON_WORDS}".split())))
_STARTS_AS_DUMMY = re.compile("test|dummy|fake|mock|example|sample|your|changeme")


def pieces(value: str) -> list[str]:
    """The words and numbers in a name or value, in lower case, however they are joined."""
    return [piece.lower() for piece in _PIECE.findall(value[:_JUDGED])]


def is_stand_in(value: str) -> bool:
    """Whether it only says where a secret would go or come from, as `${PASSWORD}` and `<your key>` do."""
    if MARKER_START in value:
        return True
    return bool(_STAND_IN.fullmatch(value[:_JUDGED]))


def is_dummy(value: str) -> bool:
    """Whether it says in words that it is not real, as `dev-only-1234` and `testing` do."""
    if "EXAMPLE" in value or (len(value) >= 8 and len(set(value[-16:])) == 1):
        return True
    parts = [part for part in re.split(r"[\s_.:-]+", value[:_JUDGED]) if not _is_counting(part)]
    if any(is_random(part, shortest=8) for part in parts):
        return False
    words = pieces(value)
    if any(word.isdigit() and len(word) > 2 and not _is_counting(word) for word in words):
        return False
    if _STARTS_AS_DUMMY.match(value.lower()) and is_guessable(value):
        return True
    return any(map(_DUMMY.fullmatch, parts))


def is_guessable(value: str) -> bool:
    """Whether it is made of what everyone types first, as `secret123` and `postgres` are."""
    words = [word for word in pieces(value) if not (word.isdigit() and len(word) < 3) and not _is_counting(word)]
    return len(value) < 40 and value.isascii() and all(map(_ALL_COMMON.fullmatch, words)) and not is_random(value)


def is_random(value: str, shortest: int = 12) -> bool:
    """Whether it looks generated: it is hexadecimal, or it does not divide into words that could be spoken."""
    value = value[:_JUDGED]
    if len(value) < shortest or not _ONE_TOKEN.fullmatch(value):
        return False
    if _HEX.fullmatch(value):
        return True
    found = pieces(value)
    size = sum(map(len, found))
    if size < 0.6 * len(value):
        return False
    spoken = sum(len(piece) for piece in found if _is_word(piece))
    # Names are often short words joined by punctuation. Only a generator keeps changing case or digits inside a run.
    changes = len(found) - len(re.findall("[A-Za-z0-9]+", value))
    if changes >= 0.36 * size:
        return spoken < 0.8 * size
    if changes >= max(3, 0.15 * size):
        return spoken < 0.6 * size
    return any(len(piece) >= 16 and piece.isalpha() and not _is_word(piece) for piece in found)


def is_password_like(value: str) -> bool:
    """Whether no sentence or program would hold it as a word: it is random, or has both letters and digits."""
    mixed = (
        re.search(r"[a-z]", value)
        and re.search(r"[A-Za-z]{3}", value)
        and re.search(r"\d\d|\d[!-/?@A-Za-z]|[a-z]{6}\d", value)
    )
    return is_random(value) or bool(mixed and 7 <= len(value) <= 64 and " " not in value)


def may_be_secret(value: str) -> bool:
    return not (is_stand_in(value) or is_dummy(value))


def _is_word(piece: str) -> bool:
    return len(piece) >= 3 and piece.isalpha() and not _UNPRONOUNCEABLE.search(piece)


def _is_counting(piece: str) -> bool:
    return piece in "01234567890" or piece in "9876543210" or (len(piece) > 2 and len(set(piece)) == 1)
