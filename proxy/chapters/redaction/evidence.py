"""The verdict on a named value, from its name, how it is written and how random it is."""

import re
from typing import Literal

from chapters.redaction import names, values
from chapters.redaction.names import Suspicion

# literal: in quotes or tags. setting: bare where there is no code, as in `NAME=value` or `--flag value`.
# line: bare and ending its line, which may be YAML or code. word: bare among code or prose.
Form = Literal["literal", "setting", "line", "word"]

_SECRET_WORDS = {"password", "passwd", "passphrase", "secret", "secrets", "key", "token", "credentials", "auth"}
_COMPLAINTS = {"must", "should", "cannot", "too", "required", "invalid", "incorrect", "missing", "characters"}
_TRANSLATED = re.compile(r"passwort|kennwort|mot de passe|senha|wachtwoord|parola|[^\W\d_]*[^\0-\x7f][^\d]*", re.I)
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.:/-]*")
_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{1,16}[uUlL]{0,3}")
_MEMBER = re.compile(r"[!&*@$]*[A-Za-z_]\w*(?:(?:[?!]?\.|->|::)#?[A-Za-z_]\w*)+!?")
_EXPRESSION = re.compile(
    r"[(\[{<].*|[!&*@$-]*[A-Za-z_][\w$.?:>-]*[(\[<{].*|[A-Z]+(?:_[A-Z0-9]+)+|[!&*@$]+[A-Za-z_]+|[a-z_]+="
)
_SETTING_EXPRESSION = re.compile(
    r"[(\[{<].*|[\w.]+[(\[](?:.*[)\]])?|(?:process|os|env|self|this|settings|config|args|var)\.[\w.]+|[A-Z]+(?:_[A-Z]+)+"
)
_TYPE_WORD = re.compile(
    "str|string|bytes|int|integer|number|bool|boolean|any|unknown|never|object|text|types?|buffer|array|options?|config"
    "|values?|field|input|callable|function|provider|like|ref|data|source|manager|mgr|incomplete|info|result|schema"
    "|hashed|encoded|decoded|encrypted|decrypted"
)


def is_secret(name: str, value: str, form: Form) -> bool:
    level = names.suspicion(name)
    if not level or not values.may_be_secret(value) or (form != "literal" and _is_code(value, form)):
        return False
    if level == Suspicion.FAINT and name != "--key":
        return values.is_random(value, shortest=20) and bool(re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[\w+/=-]+", value))
    if values.is_random(value):
        return level == Suspicion.SURE or bool(re.fullmatch(r"[\w+/=.:~!#%*^@$&|-]+", value))
    if level < Suspicion.SURE:
        return _is_chosen_token(name, value, form)
    if form == "word":
        return values.is_password_like(value) and not _is_a_name(name, value) and name != "PASS"
    if names.is_short(name) and (len(value) < 6 or re.search(r"[ /\\]|pass$", value)):
        return False
    if form == "setting":
        return len(value) >= 4 and value.lower() != name.lstrip("-").lower()
    if _is_label(value) or _is_a_name(name, value):
        return False
    return len(value) >= 3 if form == "literal" else _is_data(value)


def _is_code(value: str, form: Form) -> bool:
    if _NUMBER.fullmatch(value):
        return True
    if form == "setting":
        return bool(_SETTING_EXPRESSION.fullmatch(value[:200]))
    is_member = _MEMBER.fullmatch(value[:200]) and not any(values.is_random(part, 20) for part in value.split("."))
    is_among_code = form == "word" and re.search(r"[(){}\[\],;]", value)
    return bool(is_member or is_among_code or _EXPRESSION.fullmatch(value[:200]))


def _is_chosen_token(name: str, value: str, form: Form) -> bool:
    """A parser has tokens and a table has keys, but not in the environment, and not with passwords for values."""
    if form == "setting" and name.isupper() and re.search("TOKEN$|_AUTH$|PASSWORD", name):
        return len(value) >= 8
    is_credential = re.search("(?i:password|passwd)|_TOKEN$", name) or (form == "setting" and name.isupper())
    return bool(form != "word" and is_credential and values.is_password_like(value) and not _is_a_name(name, value))


def _is_label(value: str) -> bool:
    """Whether it is text for a person to read, such as `Forgot your password?`."""
    if _TRANSLATED.fullmatch(value[:200]):
        return True
    if " " not in value:
        return value.endswith(":") or value.startswith(("required|", "nullable|"))
    words = values.pieces(value)
    is_sentence = value[0].isupper() and len(words) > 2
    is_code = value != value.strip() or bool(re.search(r"[(){}=;]|, ", value))
    return is_sentence or is_code or len(words) > 8 or not (_SECRET_WORDS | _COMPLAINTS).isdisjoint(words)


def _is_a_name(name: str, value: str) -> bool:
    """Whether it names a secret, as in `PASSWORD_KEY = "db_password"`. A person's `MyLongPassword` does not."""
    words = [word for word in values.pieces(value) if not word.isdigit()]
    if not words or not _IDENTIFIER.fullmatch(value):
        return False
    if "".join(values.pieces(value)) in "".join(values.pieces(name)):
        return True
    if re.search(r"\d\d$", value):
        return False
    is_capitalised = value[0].isupper() and value.isalnum() and "pass" in name.lower()
    is_like_name = words[-1] in _SECRET_WORDS or set(values.pieces(name)[-2:]) <= set(words)
    return is_like_name and not is_capitalised


def _is_data(value: str) -> bool:
    """Whether a bare word at the end of a line is a setting's value, and not a type or a variable."""
    if not value.isidentifier():
        return len(value) >= 4
    words = values.pieces(value)
    return len(value) >= 6 and bool(words) and not _TYPE_WORD.fullmatch(words[-1]) and not value.startswith("_")
