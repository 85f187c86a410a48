"""The one table of steering commands. Approving a rule is not in it, so that no conversation can reach that."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from chapters import codec
from chapters.conversation.message import Tool
from chapters.errors import ChaptersError
from chapters.features.steering import continuing, journal, messages, threads
from chapters.features.steering.context import CommandContext
from chapters.features.steering.state import Outcome

# A single quote opens only an option's value, since anywhere else it may be an apostrophe.
_WORD = re.compile(r"""(\w+=)?(?:["“]([^"”]*)["”]|(?<==)['\u2018](.*?)['\u2019](?!\S)|(\S+))""")
_HOW = 'MESSAGES is a range such as m3-m10. Quote a value that has spaces: chapter="m1-m9 Title | Summary".'
_DETAILS = "alias= keywords= why= next="


@dataclass(frozen=True)
class Command:
    """In `usage`, `name` is a word, `name?` an optional one, `name=` an option and `name...` the rest of the text."""

    verb: str
    usage: str
    run: Callable[..., Outcome]
    summary: str

    def names(self, suffix: str) -> list[str]:
        return re.findall(rf"(?<!\S)(\w+){suffix}(?!\S)", self.usage)

    @property
    def synopsis(self) -> str:
        parts = (re.fullmatch(r"(\w+)(.*)", part) for part in self.usage.split())
        shapes = {"": "{}", "?": "[{}]", "...": "{}", "...?": "[{}]"}
        words = [shapes[p[2]].format(p[1].upper()) if p[2] in shapes else f"[{p[0]}…]" for p in parts if p]
        return " ".join([self.verb, *words])


def _help(_: CommandContext) -> Outcome:
    return Outcome(f"Write ::chapters and one of these. {_HOW}\n{manual()}")


COMMANDS = {
    command.verb: command
    for command in (
        Command("help", "", _help, "This list."),
        Command("status", "", continuing.status, "The conversation's id, size and active thread."),
        Command("segment", "", continuing.segment, "Propose chapters, and show each result's size."),
        Command("continue", "chapter= inline= note...?", continuing.continue_, "Archive now, and start from the TOC."),
        Command("resume", "conversation", continuing.resume, "Start from another conversation's TOC."),
        Command("save", f"name messages? {_DETAILS}", threads.save, "Fold messages out of the view under a thread."),
        Command("load", "name messages? first= last= reasoning=", threads.load, "Make a thread active, and quote it."),
        Command("scan", "messages?", threads.scan, "List the opening words of messages."),
        Command("find", "name", threads.find, "List a thread's messages."),
        Command("list", "", threads.list_, "List the threads."),
        Command("tag", f"name messages {_DETAILS}", threads.tag, "Add messages to a thread."),
        Command("untag", "name messages", threads.untag, "Take messages out of a thread."),
        Command("retag", "name messages", threads.retag, "Move messages to a thread from any other."),
        Command("rename", "name new", threads.rename, "Rename a thread."),
        Command("delete", "name", threads.delete, "Delete a thread, keeping a backup."),
        Command("restore", "name", threads.restore, "Bring a deleted thread back."),
        Command("rule", "category= text...", messages.propose_rule, "Propose a rule, for a person to approve."),
        Command("send", "conversation text...", messages.send, "Send a message to another conversation."),
    )
}

TOOL = Tool(
    "chapters_manage",
    "Steer this conversation: archive it and go on from a handoff note, or put threads of work down and take them "
    f"up. Verbs: {', '.join(COMMANDS)}. `help` explains them.",
    {
        "type": "object",
        "properties": {"command": {"type": "string", "description": 'Such as: save parser next="add tests"'}},
        "required": ["command"],
    },
)


def manual() -> str:
    return "\n".join(f"{command.synopsis}\n    {command.summary}" for command in COMMANDS.values())


def run_line(context: CommandContext, line: str) -> Outcome:
    """A command as typed in a chat or written by a model. A request can be retried, but takes effect once."""
    line = codec.printable(line)
    with context.store.transaction():
        if earlier := journal.earlier_outcome(context.store, context.history, line):
            return earlier
        found = list(_WORD.finditer(line))
        words = [(word[1] or "") + (word[4] or word[3] or word[2] or "") for word in found]
        outcome = _run(context, *_bind(words, lambda index: line[found[index].start() :].strip()))
        if outcome.changes:
            journal.file(context.store, context.history.conversation, outcome, context.history, line)
        return outcome


def run_words(context: CommandContext, words: Sequence[str]) -> Outcome:
    """A command that a shell has split."""
    command, arguments = _bind(words, lambda index: " ".join(words[index:]))
    return run(context, command.verb, arguments)


def run(context: CommandContext, verb: str, arguments: Mapping[str, str]) -> Outcome:
    with context.store.transaction():
        outcome = _run(context, _command(verb), {name: codec.printable(text) for name, text in arguments.items()})
        if outcome.changes:
            journal.file(context.store, context.history.conversation, outcome)
        return outcome


def _run(context: CommandContext, command: Command, arguments: Mapping[str, str]) -> Outcome:
    required, known = command.names(r"(?:\.\.\.)?"), command.names(r"\S*")
    if wrong := [name for name in arguments if name not in known] or [n for n in required if not arguments.get(n)]:
        problem = "takes no" if wrong[0] not in known else "needs"
        raise ChaptersError(f"{command.verb} {problem} {wrong[0][:40]}. Write: {command.synopsis}")
    return command.run(context, **arguments)


def _bind(words: Sequence[str], rest_from: Callable[[int], str]) -> tuple[Command, dict[str, str]]:
    command = _command(words[0] if words else "help")
    places, rest = command.names(r"\??"), command.names(r"\.\.\.\??")
    options = command.names("=") + rest
    arguments: dict[str, str] = {}
    for index, word in enumerate(words[1:], 1):
        name, is_option, value = word.partition("=")
        if is_option and name in options:
            arguments[name] = f"{arguments[name]}\n{value}" if name in arguments else value
        elif places and not is_option:
            arguments[places.pop(0)] = word
        elif stray := next((each for each in words[index:] if not rest or _resembles(each, options)), None):
            raise ChaptersError(f"{command.verb} did not expect {stray[:40]!r} there. Write: {command.synopsis}")
        elif rest:
            text = word if index == len(words) - 1 else rest_from(index)
            return command, arguments | {rest[0]: f"{arguments.get(rest[0], '')} {text}".strip()}
    return command, arguments


def _resembles(word: str, options: Sequence[str]) -> bool:
    """An option that is misspelt, or comes after the free text, must not pass for part of it."""
    found = re.match(r"--(\w+)(?:=|$)|(\w+)=", word)
    return bool(found and get_close_matches((found[1] or found[2]).lower(), options, cutoff=0.8))


def _command(verb: str) -> Command:
    if verb.lower() not in COMMANDS:
        raise ChaptersError(f"There is no command {verb[:40]!r}. The commands are: {', '.join(COMMANDS)}.", 404)
    return COMMANDS[verb.lower()]
