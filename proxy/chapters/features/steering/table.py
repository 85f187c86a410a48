"""The one table of steering commands. Approving a rule is not in it, so that no conversation can reach that."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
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
    """A steering command. One that is `readonly` runs without the store's write lock.

    In `usage`, `name` is a word, `name?` an optional one, `name=` an option and `name...` the rest of the text.
    """

    verb: str
    usage: str
    run: Callable[..., Outcome]
    summary: str
    readonly: bool = False

    def names(self, suffix: str) -> list[str]:
        return re.findall(rf"(?<!\S)(\w+){suffix}(?!\S)", self.usage)

    @property
    def synopsis(self) -> str:
        return " ".join([self.verb, *map(_in_synopsis, self.usage.split())])


def _in_synopsis(parameter: str) -> str:
    if parameter.endswith("="):
        return f"[{parameter}…]"
    name = parameter.rstrip(".?").upper()
    return f"[{name}]" if parameter.endswith("?") else name


def _help(_: CommandContext) -> Outcome:
    return Outcome(f"Write ::chapters and one of these. {_HOW}\n{manual()}")


COMMANDS = {
    command.verb: command
    for command in (
        Command("help", "", _help, "This list.", readonly=True),
        Command("status", "", continuing.status, "The conversation's id, size and active thread.", readonly=True),
        Command("segment", "", continuing.segment, "Propose chapters, and show each result's size.", readonly=True),
        Command("continue", "chapter= inline= note...?", continuing.continue_, "Archive now, and start from the TOC."),
        Command("resume", "conversation", continuing.resume, "Start from another conversation's TOC."),
        Command("save", f"name messages? {_DETAILS}", threads.save, "Fold messages out of the view under a thread."),
        Command("load", "name messages? first= last= reasoning=", threads.load, "Make a thread active, and quote it."),
        Command("scan", "messages?", threads.scan, "List the opening words of messages.", readonly=True),
        Command("find", "name", threads.find, "List a thread's messages.", readonly=True),
        Command("list", "", threads.list_, "List the threads.", readonly=True),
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
    """Run a command as typed in a chat or written by a model. A request can be retried, but takes effect once."""
    line = codec.printable(line)
    found = list(_WORD.finditer(line))
    words = [(word[1] or "") + (word[4] or word[3] or word[2] or "") for word in found]
    command, arguments = _bind(words, lambda index: line[found[index].start() :].strip())
    with _transaction(context, command):
        earlier = journal.earlier_outcome(context.store, context.history, line)
        if earlier:
            return earlier
        outcome = _run(context, command, arguments)
        if outcome.changes:
            journal.file(context.store, context.history.conversation, outcome, context.history, line)
        return outcome


def run_words(context: CommandContext, words: Sequence[str]) -> Outcome:
    """Run a command that a shell has split into words."""
    command, arguments = _bind(words, lambda index: " ".join(words[index:]))
    return run(context, command.verb, arguments)


def run(context: CommandContext, verb: str, arguments: Mapping[str, str]) -> Outcome:
    command = _command(verb)
    with _transaction(context, command):
        outcome = _run(context, command, {name: codec.printable(text) for name, text in arguments.items()})
        if outcome.changes:
            journal.file(context.store, context.history.conversation, outcome)
        return outcome


def _transaction(context: CommandContext, command: Command) -> AbstractContextManager[object]:
    return nullcontext() if command.readonly else context.store.transaction()


def _run(context: CommandContext, command: Command, arguments: Mapping[str, str]) -> Outcome:
    known = command.names(r"\S*")
    for name in arguments:
        if name not in known:
            raise ChaptersError(f"{command.verb} takes no {name[:40]}. Write: {command.synopsis}")
    for name in command.names(r"(?:\.\.\.)?"):
        if not arguments.get(name):
            raise ChaptersError(f"{command.verb} needs {name}. Write: {command.synopsis}")
    return command.run(context, **arguments)


def _bind(words: Sequence[str], rest_from: Callable[[int], str]) -> tuple[Command, dict[str, str]]:
    """Return the command that the words name, and its arguments. `rest_from` gives the text from one word on."""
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
        else:
            stray = next((each for each in words[index:] if not rest or _resembles(each, options)), None)
            if stray:
                raise ChaptersError(f"{command.verb} did not expect {stray[:40]!r} there. Write: {command.synopsis}")
            if rest:
                text = word if index == len(words) - 1 else rest_from(index)
                return command, arguments | {rest[0]: f"{arguments.get(rest[0], '')} {text}".strip()}
    return command, arguments


def _resembles(word: str, options: Sequence[str]) -> bool:
    """Whether a word looks like one of the options. A misspelt or misplaced one must not pass for free text."""
    found = re.match(r"--(\w+)(?:=|$)|(\w+)=", word)
    return bool(found and get_close_matches((found[1] or found[2]).lower(), options, cutoff=0.8))


def _command(verb: str) -> Command:
    if verb.lower() not in COMMANDS:
        raise ChaptersError(f"There is no command {verb[:40]!r}. The commands are: {', '.join(COMMANDS)}.", 404)
    return COMMANDS[verb.lower()]
