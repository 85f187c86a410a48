"""How strongly a name says that its value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache

from chapters.redaction.values import pieces

# Every suspect name holds one of these, so a text is searched for them and not for names.
HINT = re.compile("pass|pw|secret|token|key|auth|cred|psk|sess|cookie|salt|pepper|bearer")


class Suspicion(IntEnum):
    NONE = 0
    FAINT = 1  # `key`: tables have keys too, so only a long, generated value counts
    LIKELY = 2  # `token`, `stripe_key`: a random value counts
    SURE = 3  # `password`, `api_key`: so does one that a person chose


_QUALIFIERS = re.compile(
    r"(?: (?:prod|production|dev|staging|test|live|old|new|value|val|data|base|b|hex|string|str|raw|plain|text|\d+))+$"
)
_PASSWORD = r"pass(?:word|wd|phrase|code)|secret"
_SURE = re.compile(
    rf"(?:{_PASSWORD}|\w (?:pass|pwd|pw)"
    r"|\b(?:psk|(?:require|store|key|db|ssh|root|admin|user)pass|rootpw|bindpw|masterauth)"
    r"|(?:api|access|secret|private|auth|signing|encryption|master|account|licen[cs]e|pre ?shared) ?key"
    r"|(?:api|access|auth|refresh|bearer|bot|secret|private) ?token)$"
)
_SHORT = re.compile("pass|pwd|pw")
_LIKELY = re.compile(
    rf"token$|\w key$|(?:\bauth|\bauthorization|\bcredentials?|\bcreds|\bcookie|\bsalt|\bpepper|\bbearer)$"
    rf"|(?:{_PASSWORD})s?\b|\bapi ?keys?\b|\btoken\b|^(?:sessionid|jsessionid|phpsessid)$|^(?:app|client|ssh)key$"
)
_ABOUT = re.compile(
    r"^(?:is|has|use|no|show|hide|max|min|num|allow|enable|disable|skip|need|needs|ask|prompt"
    r"|forgot|invalid|generate|reset|validate)\b"
    r"|\b(?:first|second|low|high|band|all|to|by|next|last|single|multi"
    r"|render|forward|backward|compiler|one|two|per) pass$"
    r"|\b(?:public|pub|publishable|primary|foreign|cache|sort|partition|row|idempotency|object|host|site|gpg"
    r"|websocket|web socket|storage|translation|dedup|query) key$"
    r"|\b(?:existing|pull|tls) secrets?$"
    r"|\b(?:page|next|continuation|sync|pagination|cancellation|public key|eos|bos|pad|unk|sep|cls|mask) token$"
    r"|\b(?:mgr|manager|file|path|dir|url|uri|endpoint|name|(?<!^secret )id|ids|ref|arn|env|var|len|length"
    r"|size|count|type|field|label|header|prompt|error|message|pattern|regex|re|required"
    r"|prefix|chars|alphabet|address|version|sha|digest|hash)$"
)


@lru_cache(maxsize=4096)
def suspicion(name: str) -> Suspicion:
    words = _phrase(name)
    if not HINT.search(words) or _ABOUT.search(words):
        return Suspicion.NONE
    if _SURE.search(words) or is_short(name):
        return Suspicion.SURE
    if _LIKELY.search(words):
        return Suspicion.LIKELY
    return Suspicion.FAINT if words == "key" else Suspicion.NONE


def is_short(name: str) -> bool:
    """Whether it is `pass`, `pwd` or `pw` alone, which also mean a test's result or a directory."""
    return bool(_SHORT.fullmatch(name.lstrip("-").lower()))


def _phrase(name: str) -> str:
    """The words of a name, without those that only say which copy or encoding it is."""
    words = " ".join(pieces(name[-100:]))
    return _QUALIFIERS.sub("", words)
