"""Every setting, and where it comes from: flags beat `CHAPTERS_*` variables, which beat the TOML file."""

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

import msgspec
import platformdirs

from chapters import ages
from chapters.errors import ChaptersError

FORMAT = 1
PROJECT_NAME = r"[^\W_][\w.-]{0,63}"
PRESETS: dict[str, dict[str, int]] = {
    "cache-first": {},
    "gradual": {"tail_tokens": 8000, "working_set_tokens": 4000},
}

# Entries are compared with headers, so each has the form in which a browser sends it.
_HOST = r"(?:[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?"
_ALLOWED = {
    "allowed_origins": (rf"[a-z][a-z0-9+.-]*://{_HOST}", "http://localhost:5173"),
    "allowed_hosts": (_HOST, "chapters or chapters:8484"),
}

_LEAST_AGE = 3600  # seconds; a shorter age could remove a conversation between two of its turns

Count = Annotated[int, msgspec.Meta(ge=0)]
Tokens = Annotated[int, msgspec.Meta(ge=100)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """`config/llama.cpp.toml` explains each one. Token budgets are ceilings: a small room lowers them."""

    upstream: str = "http://127.0.0.1:8080"
    upstream_key: str = ""
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8484
    key: str = ""
    allowed_origins: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    store: str = platformdirs.user_data_dir("chapters", appauthor=False)
    project: str = ""
    prune_after: str = ""
    shadow: bool = False

    window: Annotated[int, msgspec.Meta(ge=512)] | None = None
    tokenizer: str = ""
    image_tokens: Count = 1500
    reply_tokens: Tokens = 2048

    preset: Literal["cache-first", "gradual"] = "cache-first"
    result_tokens: Tokens = 8000
    step_tokens: Tokens = 9000
    stub_tokens: Tokens = 600
    chapter_tokens: Tokens = 8000
    carry_tokens: Count = 5000
    tail_tokens: Count = 1100
    working_set_tokens: Count = 2500
    fill_window: bool = False
    warm: bool = True
    show_paths: bool = False

    recall_tokens: Tokens = 2000
    recall_rounds: Annotated[int, msgspec.Meta(ge=1, le=50)] = 6
    excerpt_tokens: Count = 400

    keepalive_seconds: Annotated[float, msgspec.Meta(gt=0)] = 15

    record: str = ""
    replay: str = ""
    replay_pace: Literal["instant", "recorded"] = "instant"
    on_miss: Literal["fail", "record"] = "fail"
    tape_masks: tuple[str, ...] = ()
    tape_keep: tuple[str, ...] = ()

    manage_tool: bool = False
    rules_tokens: Count = 1000

    enrich: Literal["off", "idle", "push"] = "off"
    enrich_upstream: str = ""
    enrich_model: str = ""
    enrich_key: str = ""

    @property
    def store_path(self) -> Path:
        return _at_home(self.store).absolute()

    @property
    def server_root(self) -> str:
        return self.upstream.rstrip("/").removesuffix("/v1")


NAMES = Settings.__struct_fields__


def load(flags: Mapping[str, object], environment: Mapping[str, str]) -> Settings:
    """`flags` holds None for each flag that was not given; its `config` names the file."""
    settings = _from_values(chosen(flags, environment))
    for name in ("on_miss", "replay_pace"):
        if flags.get(name) is not None and not settings.replay:
            raise ChaptersError(f"--{name.replace('_', '-')} does nothing without --replay TAPE.")
    return settings


def chosen(flags: Mapping[str, object], environment: Mapping[str, str]) -> dict[str, Any]:
    """The values that the user has set, even to their defaults."""
    given = {name: value for name, value in flags.items() if value is not None}
    variables = {
        name.removeprefix("CHAPTERS_").lower(): value
        for name, value in environment.items()
        if name.startswith("CHAPTERS_") and value
    }
    usual = platformdirs.user_config_path("chapters", appauthor=False) / "config.toml"
    paths = given.pop("config", None), variables.pop("config", None), usual if usual.exists() else None
    path = next((Path(str(path)) for path in paths if path), None)

    values = {name: _convert(name, value, f"{name} in {path}") for name, value in _read(path).items()}
    values |= {name: _convert(name, value, f"CHAPTERS_{name.upper()}") for name, value in variables.items()}
    values |= {name: _convert(name, value, f"--{name.replace('_', '-')}") for name, value in given.items()}
    return values


def validated(settings: Settings) -> Settings:
    """Settings that were made in Python, checked and completed as those of a file are."""
    defaults, preset = msgspec.structs.asdict(Settings()), PRESETS.get(settings.preset, {})
    values = msgspec.structs.asdict(settings).items()
    given = {name: value for name, value in values if value not in (defaults[name], preset.get(name, defaults[name]))}
    plain = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()}
    return _from_values({name: _convert(name, value, name) for name, value in plain.items()})


def _from_values(values: Mapping[str, Any]) -> Settings:
    settings = Settings(**{**PRESETS[values.get("preset", "cache-first")], **values})
    _check(settings)
    _check_carried(values, settings.window)
    return settings


def _read(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        values = tomllib.loads(_at_home(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ChaptersError(f"{path} is not UTF-8, which TOML requires; save it as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise ChaptersError(f"Cannot read the settings in {path}: {error}") from error
    version = values.pop("version", FORMAT)
    if str(version) != str(FORMAT):
        raise ChaptersError(f"{path} is in settings format {version!r}; this release reads format {FORMAT}.")
    return values


def _at_home(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError as error:
        raise ChaptersError(f"There is no home folder for the ~ in {path}.") from error


def _convert(name: str, value: object, source: str) -> Any:
    if name not in NAMES:
        hint = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, NAMES, n=1))
        raise ChaptersError(f"Unknown setting {source}.{hint}")
    if name in ("tape_masks", "tape_keep") and isinstance(value, str):
        value = [value]
    if name in _ALLOWED and isinstance(value, str):
        value = value.replace(",", " ").split()
    if name == "project" and isinstance(value, str):
        value = unicodedata.normalize("NFC", value)  # macOS spells accents apart in folder names
    kind: object = Settings.__annotations__[name]
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        shown = "" if name.endswith("key") else f" {value!r}"
        reason = re.sub(r"Expected `int\b.*got `(?:str|float)`", "write a whole number, in digits only", str(error))
        reason = f"it is one of {', '.join(get_args(kind))}" if get_origin(kind) is Literal else reason
        raise ChaptersError(f"Bad value{shown} for {source}: {reason}.") from error


def _check(settings: Settings) -> None:
    for name, url in (("upstream", settings.upstream), ("enrich_upstream", settings.enrich_upstream or "http://-")):
        if not is_base_url(url):
            raise ChaptersError(f"{name} must be a URL like http://127.0.0.1:8080, with no password, query or route.")
    if settings.project and not re.fullmatch(PROJECT_NAME, settings.project):
        raise ChaptersError(f"project {settings.project!r} must be up to 64 letters, digits, '.', '_' or '-'.")
    for name, (pattern, example) in _ALLOWED.items():
        for entry in getattr(settings, name):
            if not re.fullmatch(pattern, entry):
                raise ChaptersError(f"{entry!r} in {name} must be like {example}: lower case, no wildcard, no last /.")
    if settings.prune_after and (ages.seconds(settings.prune_after) or 0) < _LEAST_AGE:
        raise ChaptersError(f"prune_after is {settings.prune_after[:40]!r}. Give {ages.EXAMPLE}, of an hour or more.")
    if settings.record and settings.replay:
        raise ChaptersError("Give record or replay, not both. To extend a tape, replay it with on_miss = 'record'.")


def _check_carried(values: Mapping[str, Any], window: int | None) -> None:
    """Defaults shrink to suit a small window; sizes that the user asked for are taken at their word."""
    asked = {
        name: values[name]
        for name in ("carry_tokens", "tail_tokens", "working_set_tokens", "reply_tokens")
        if name in values
    }
    total = sum(asked.values())
    if window and total > window * 0.75:
        raise ChaptersError(
            f"{' + '.join(asked)} = {total:,} tokens would leave the window of {window:,} nearly full after a "
            f"continuation, so every request would continue. Keep that under {int(window * 0.75):,}."
        )


def is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        route = parts.path.rstrip("/").endswith(("/completions", "/v1/messages", "/v1/responses"))
        plain = not (parts.username or parts.query or parts.fragment or route)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and plain
    except ValueError:
        return False
