"""Secrets that have no name, and are known by where they stand: in a URL, a header, a command or a statement."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from chapters.redaction import values
from chapters.redaction.finding import Finding
from chapters.redaction.syntax import QUOTE

_WORD = r"""[^\s"'`\\]"""
_LITERAL = rf"""{QUOTE}(?P<value>[^"'`\\\r\n]{{1,200}}+){QUOTE}"""
_ARGUMENT = rf"""(?P<quote>{QUOTE})?(?P<value>(?(quote)[^"'`\\\r\n]{{1,200}}+|(?![-|&;<>]){_WORD}{{1,200}}+))"""
_OPTIONS = r"(?: (?:[^\r\n|;&]|(?<=\\)[\r\n]){0,200}?)?? "  # the rest of one command, up to a word
_USER = rf"{QUOTE}?[\w.@$/{{}}-]{{1,80}}+{QUOTE}?"
_ECHO = r"(?:echo|printf)(?: -\w+)? "


def _any(value: str) -> bool:
    return True


def _is_no_port(value: str) -> bool:
    """After `-p`, other commands take a port, a path or the name of a package."""
    return len(value) >= 6 and not re.fullmatch(r"[\d:.,-]+(?:/\w+)?|[\w.~$-]*/[\w./-]*|\S*\$\w\S*", value)


def _is_generated(value: str) -> bool:
    """For a place that may hold anything: it mixes cases and digits as no name, path or hash does."""
    is_mixed = re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[\w!#%*+^@=-]+", value)
    return bool(is_mixed) and (values.is_random(value) or bool(re.fullmatch(r"[A-Z]\w+\d[!#%*@]", value)))


def _is_token(value: str) -> bool:
    return values.is_random(value) or values.is_password_like(value)


class _Place(NamedTuple):
    """A pattern is tried only on a text that holds one of its `hints`, in any case."""

    kind: str
    hints: str
    pattern: str
    accepts: Callable[[str], bool] = _any


_PLACES = [
    _Place(
        "password",
        "://",
        rf"""://[^\s:/"'\\\[]{{0,200}}+:(?!\d+[/?,])(?P<value>(?:(?!://){_WORD}){{1,256}}?)"""
        r"""@[\w.\[\]:<{$-]{1,256}+(?![^\s/"',]{0,256}@)""",
    ),
    _Place("token", "://", r"https?://(?P<value>[\w-]{20,200}+):?@\w", values.is_random),
    _Place("password", "@", r":(?<=\w:)(?P<value>[\w!#%*+^-]{8,100}+)@(?!sha\d)[A-Za-z{]", _is_token),
    _Place("password", "-", rf" -[aAkpPstw] {_ARGUMENT}", _is_generated),
    _Place("password", "@tcp(", rf":(?P<value>(?:(?![:@]){_WORD}){{1,100}}+)@tcp\("),
    _Place(
        "password",
        ":5432: :*:",
        rf":(?:5432|(?<![^\w.]:)\*|(?<=\*:)(?<!\S\*:)\*):[\w*-]{{1,64}}:[\w-]{{1,64}}:(?P<value>{_WORD}{{4,200}}+)(?!\S)",
    ),
    _Place(
        "token",
        "key= sig",
        r"[?&](?:key|sig|signature|X-(?:Amz|Goog)-Signature)=(?P<value>[\w%.~+/=-]{16,})",
        _is_token,
    ),
    _Place("webhook", "hooks", r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/(?P<value>[\w/-]{20,})"),
    _Place("token", "bearer", r"[Bb]earer +(?P<value>[\w.~+/|-]{8,}+=*)", _is_token),
    _Place(
        "token",
        "authorization",
        rf"(?i:authorization){QUOTE}?\]? ?[:=,]? *+{QUOTE}?(?i:basic|bearer|token|bot|api-?key|key|ssws) +"
        r"(?P<value>[\w.~+/:-]{6,}+=*)",
        lambda value: _is_token(value) or value.endswith("=") or len(value) >= 16,
    ),
    _Place("password", "curl", rf"curl{_OPTIONS}(?:-u ?|--user[ =]){_USER}:{_ARGUMENT}"),
    _Place(
        "token", "curl", rf"curl{_OPTIONS}(?:-u ?|--user[ =]){QUOTE}?(?P<value>[\w-]{{16,200}}+):", values.is_random
    ),
    _Place(
        "password", "mysql maria 7z rar", rf"(?:mysql|mariadb|7z|rar(?= [aex] ))[a-z-]{{0,12}}{_OPTIONS}-p{_ARGUMENT}"
    ),
    _Place("password", "sshpass", rf"sshpass -p ?{_ARGUMENT}"),
    _Place("password", "redis- valkey-", rf"(?:redis|valkey)-(?:cli|benchmark){_OPTIONS}-a {_ARGUMENT}"),
    _Place("password", "ldap", rf"ldap(?:search|add|modify|delete|whoami|passwd){_OPTIONS}-w {_ARGUMENT}"),
    _Place("password", "zip sqlcmd ipmitool", rf"(?:zip|sqlcmd|ipmitool){_OPTIONS}-P ?{_ARGUMENT}"),
    _Place("password", "login mongo", rf"(?:login|mongo[a-z]{{0,8}}){_OPTIONS}-p {_ARGUMENT}", _is_no_port),
    _Place("password", "-u /u", rf" [-/](?:u|U|-user(?:name)?)[ :=]{_USER} [-/][pP][ :]{_ARGUMENT}", _is_no_port),
    _Place("password", "smb rpcclient", rf" (?:-U|--user)[ =]{_USER}%{_ARGUMENT}"),
    _Place(
        "password", "--auth --cred --proxy-user", rf"--(?:auth|creds|credentials|proxy-user)[ =]{_USER}:{_ARGUMENT}"
    ),
    _Place("password", "pass:", rf"(?:-pass(?:in|out|word)?) {QUOTE}?pass:{_ARGUMENT}"),
    _Place(
        "password", "htpasswd", rf"htpasswd (?=-\w{{0,5}}b|-\w+ -b)(?:-\w+ ){{1,3}}(?:\S*[./]\S* )?{_USER} {_ARGUMENT}"
    ),
    _Place("password", "ssh-keygen", rf"ssh-keygen{_OPTIONS}-[NP] {_ARGUMENT}"),
    _Place("password", "openssl", rf"openssl{_OPTIONS}-k {_ARGUMENT}"),
    _Place("password", "lftp", rf"lftp{_OPTIONS}-u {_USER},{_ARGUMENT}"),
    _Place("password", "sqlplus", rf"sqlplus (?:-\w+ )?\w{{1,64}}/(?P<value>(?:(?!@){_WORD}){{1,100}}+)"),
    _Place("password", "/add", rf"net user {_USER} {_ARGUMENT}{QUOTE}? /add"),
    _Place("password", "redis-cli", rf"redis-cli{_OPTIONS}(?:AUTH|auth) {_ARGUMENT}"),
    _Place("token", "login", rf"login {_ARGUMENT}", lambda value: values.is_random(value, 20) and "/" not in value),
    _Place("secret", "jwt.", rf"jwt\.(?:sign|verify|encode|decode)\((?:\w+|\{{[^{{}}\n]{{0,200}}\}}), ?{_LITERAL}"),
    _Place("password", "rabbitmqctl", rf"rabbitmqctl (?:add_user|change_password) {_USER} {_ARGUMENT}"),
    _Place("password", "chpasswd", rf"{_ECHO}{_USER}:(?P<value>{_WORD}{{1,200}}+){QUOTE}? ?\| ?(?:sudo )?chpasswd"),
    _Place(
        "password",
        "sudo -stdin --with-token",
        rf"{_ECHO}{_ARGUMENT}{QUOTE}? ?\| ?"
        r"(?:sudo -\w?S|[^|\r\n]{0,200}?(?:password-stdin|passwd --stdin|--with-token))",
    ),
    _Place("password", "convertto-securestring", rf"(?i:ConvertTo-SecureString(?: -\w+){{0,3}}) {_LITERAL}"),
    _Place("password", "password", rf"(?:SET PASSWORD FOR|set password for) \S{{1,100}} ?= ?(?:\w{{8}}\()?{_LITERAL}"),
    _Place(
        "password",
        "identified",
        rf"(?:IDENTIFIED|(?i:user|grant) [^\r\n]{{1,200}}? identified)"
        rf"(?i: (?:with \S{{1,40}} )?by (?:password )?)(?!`){_LITERAL}",
    ),
    _Place(
        "password", "identified", r"(?:USER|user) \S{1,80} (?:IDENTIFIED BY|identified by) (?P<value>[\w#$!]{4,64})"
    ),
    _Place(
        "password",
        "auth login credential",
        rf"(?:[Aa]uth ?[=:] ?|(?:Basic|Digest|Proxy)Auth|\.login|Credentials?)[(\[]"
        rf"(?:{QUOTE}[^\s\"']{{0,80}}{QUOTE}|[\w.]{{1,40}}), ?{_LITERAL}[)\]]",
        lambda value: len(value) >= 6 and " " not in value,
    ),
    _Place("password", "getconnection(", rf"getConnection\([^,\n]{{1,200}}, ?[^,\n]{{1,80}}, ?{_LITERAL}\)"),
]
_COMPILED = [(place, place.hints.split(), re.compile(place.pattern, re.ASCII)) for place in _PLACES]


def find(text: str, lowered: str) -> Iterator[Finding]:
    for place, hints, pattern in _COMPILED:
        if not any(hint in lowered for hint in hints):
            continue
        for found in pattern.finditer(text):
            value = found["value"]
            if values.may_be_secret(value) and place.accepts(value):
                yield Finding(*found.span("value"), place.kind, value)
