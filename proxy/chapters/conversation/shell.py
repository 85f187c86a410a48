"""What a shell command may have done to files, as far as its text shows. In doubt, it may have changed any."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_HERE_DOCUMENT = re.compile(r"<<-? ?(['\"]?)(\w+)\1([^\n]*)\n.*?\n\s*\2\b", re.S)
_OPERATORS = ";&|()\n<>"
_WRAPPERS = {
    *("sudo", "env", "time", "timeout", "nice", "nohup", "exec", "command", "npx", "bunx"),
    *("do", "then", "else", "if", "while", "!", "{"),
}
_RUNNERS = {"uv", "poetry", "pipenv", "bundle"}  # before `run` or `exec`
_READERS = {
    *("cat", "head", "tail", "less", "grep", "egrep", "rg", "ag", "ls", "tree", "find", "fd", "wc", "stat", "file"),
    *("du", "df", "pwd", "cd", "echo", "printf", "which", "type", "sort", "uniq", "cut", "tr", "nl", "diff", "cmp"),
    *("jq", "date", "sleep", "ps", "pgrep", "test", "[", "true", "false", "export", "mkdir", "touch", "chmod"),
    *("sed", "awk", "for", "done", "fi", "}"),
}
_GIT_READERS = {
    *("status", "diff", "log", "show", "add", "commit", "push", "fetch", "branch", "tag", "remote", "blame", "grep"),
    *("ls-files", "rev-parse", "config", "describe"),
}
_FILE_WRITERS = {"rm", "mv", "cp", "tee", "truncate", "ln"}
_CHECKS = re.compile(r"test|spec|check|lint|build|compile|credo|clippy|vet|\b(?:tsc|mypy|pyright|jest|tox|make)\b")
_REWRITES = re.compile(r"fix|format|fmt|write|update|gen|^-u$")
_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--in-place|-delete|-exec")
_NOT_LITERAL = re.compile(r"[*?$`{]|^\.\.?/?$")


@dataclass(frozen=True)
class Writes:
    """The `paths` that a command wrote to, or beneath. With `unknown`, it may have written anywhere.

    Those that it `removed` are among the paths too.
    """

    paths: tuple[str, ...] = ()
    unknown: bool = False
    removed: tuple[str, ...] = ()


def writes_of(command: str) -> Writes:
    try:
        commands = list(_simple_commands(command))
    except ValueError:
        return Writes(unknown=True)
    written = [_written(words) for words, _ in commands]
    paths = [path for (_, targets), own in zip(commands, written, strict=True) for path in (*targets, *(own or ()))]
    literal = [path for path in paths if not _NOT_LITERAL.search(path)]
    removed = tuple(path for words, _ in commands for path in _removed(words) if paths.count(path) == 1)
    return Writes(tuple(literal), None in written or len(literal) < len(paths), removed)


def programs_of(command: str) -> list[list[str]]:
    """The words of each program in a command that does more than look at files."""
    try:
        return [words for words, _ in _simple_commands(command) if words and not _only_looks(words)]
    except ValueError:
        return [command.split()] if command.strip() else []


def is_check(words: Sequence[str]) -> bool:
    """Whether a program runs tests, a build or a linter."""
    names = (word.rpartition("/")[2] for word in words[:3] if " " not in word)
    return words[0] not in _FILE_WRITERS | _READERS | {"git"} and any(map(_CHECKS.search, names))


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each program's words without wrappers such as `sudo`, and the files that its output is sent to."""
    text = _HERE_DOCUMENT.sub(r"\3", command).replace("\\\n", " ")
    if len(text) > 10_000:
        raise ValueError("too long to be worth reading")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    targets: list[str] = []
    tokens = iter(lexer)
    for token in tokens:
        if not token or token.strip(_OPERATORS):
            words.append(token)
        elif ">" in token or "<" in token:
            words = words[:-1] if words[-1:] in (["1"], ["2"]) else words
            target = next(tokens, "")
            if ">" in token and not (target.isdigit() or target.startswith("/dev/")):
                targets.append(target)
        else:
            yield _unwrapped(words), targets
            words, targets = [], []
    yield _unwrapped(words), targets


def _unwrapped(words: list[str]) -> list[str]:
    while words and (words[0] in _WRAPPERS or re.match(r"\w+=|\d", words[0])):
        words = words[1:]
    if words[:1] and words[0] in _RUNNERS and words[1:2] in (["run"], ["exec"]):
        return words[2:]
    return [] if words and words[0].startswith("#") else words


def _only_looks(words: Sequence[str]) -> bool:
    if words[0] == "git":
        return bool(words[1:]) and words[1] in _GIT_READERS - {"commit", "push", "tag"}
    return words[0] in _READERS and not _edits_in_place(words)


def _edits_in_place(words: Sequence[str]) -> bool:
    return words[0] in ("sed", "awk", "find") and any(map(_IN_PLACE.match, words[1:])) and "-iname" not in words


def _operands(words: Sequence[str]) -> list[str]:
    return [word for word in words[1:] if word and not word.startswith("-")]


def _removed(words: Sequence[str]) -> list[str]:
    if not words or "-t" in words:
        return []
    return {"rm": _operands(words), "mv": _operands(words)[:-1]}.get(words[0], [])


def _written(words: Sequence[str]) -> Sequence[str] | None:
    """The files that one program writes, or None if that cannot be told."""
    if not words or _only_looks(words) or (words[0] == "git" and _GIT_READERS.intersection(words[1:2])):
        return ()
    operands = _operands(words)
    if words[0] in ("cp", "ln"):
        return None if "-t" in words else operands[-1:]
    if words[0] == "sed":
        return operands[1:] or None
    if words[0] in _FILE_WRITERS:
        return operands or None
    return () if is_check(words) and not any(map(_REWRITES.search, words)) else None
