"""The description of a harness, and the values that every harness's settings share.

Every set-up does three things: it names the proxy as the model server, stops the harness from compacting a history
that the proxy already bounds, and lets it wait out a slow prefill. It does them through flags,
variables and files of its own, which the harness lays over the user's settings, so none of the user's files changes.
"""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

# Harnesses compact, or shrink `max_tokens`, as their own estimate nears the window that they were told.
WINDOW = 10_000_000
# The proxy clamps this to what is left of the real window.
REPLY_LIMIT = 32_000
# Stands for "never" where a time-out cannot be switched off; well under the 2**31 ms at which JavaScript timers wrap.
TIMEOUT_SECONDS = 24 * 60 * 60
TIMEOUT_MS = TIMEOUT_SECONDS * 1000
# Most harnesses refuse to start without a key. A server that checks none ignores it.
PLACEHOLDER_KEY = "local"
# For a harness that takes its key from a variable of our choosing. A name that began CHAPTERS_ would be a setting.
KEY_VARIABLE = "API_KEY_FOR_CHAPTERS"


@dataclass(frozen=True)
class Target:
    """What a harness is to reach: the proxy's URL without `/v1`, and a model. The set-up's files go in `folder`."""

    root: str
    model: str
    folder: str
    key: str = PLACEHOLDER_KEY

    @property
    def v1(self) -> str:
        return f"{self.root}/v1"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"


@dataclass(frozen=True)
class Setup:
    """The command that starts a harness, and the files (by name in the target's folder) and variables that it needs.

    The key is never in the command, which other accounts can see.
    """

    command: tuple[str, ...]
    files: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)

    def shell(self) -> str:
        """The variables and the command, as one command for a POSIX shell. Nothing stays set afterwards."""
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.environment.items()]
        return " \\\n".join([*variables, shlex.join(self.command)])


@dataclass(frozen=True)
class Harness:
    """A client of the proxy: how to connect it, and the wordings that it puts into a conversation.

    A request does not say which harness sent it, so every harness's wordings apply to every conversation.
    """

    name: str
    aliases: tuple[str, ...] = ()
    # Makes the settings that `connect` prints and `launch` applies. They offer a harness only if it has this.
    setup: Callable[[Target], Setup] | None = None
    # Where among the user's arguments the set-up's options go.
    options_at: Callable[[Sequence[str]], int] = lambda arguments: 0
    # Files and variables whose settings the set-up would put out of force. `launch` refuses if it finds one.
    hides_files: tuple[str, ...] = ()
    hides_variables: tuple[str, ...] = ()

    # The opening and closing of each block that it adds to a user's message. An opening starts a line, unless it
    # starts with a line break itself. An empty closing runs to the end of the message.
    blocks: tuple[tuple[str, str], ...] = ()
    # Those of the blocks that it also adds to the end of a tool's result.
    status_blocks: tuple[tuple[str, str], ...] = ()
    # Text that marks a block as instructions that stay in force.
    instruction_marks: tuple[str, ...] = ()
    # How a user message begins if it is wholly instructions that stay in force.
    instruction_messages: tuple[str, ...] = ()
    # How a user message begins if it is the harness's own notice.
    notices: tuple[str, ...] = ()
    # Notices that count only as a whole message, because people begin with the same words.
    exact_notices: tuple[str, ...] = ()
    # Patterns for the start of a user message that holds a tool's output. They ignore case.
    output_patterns: tuple[str, ...] = ()
    # Labels for such output that count only after a call, because people begin with the same words.
    output_labels: tuple[str, ...] = ()
    # Patterns for the user's words, as their first group, in an injected block or a result that is flagged as an error.
    relayed_patterns: tuple[str, ...] = ()
    # The same for the result of a call that ended the turn.
    follow_up_patterns: tuple[str, ...] = ()
    # Tools whose result always opens with the harness's own words, so that no file or page can write its start.
    framed_tools: tuple[str, ...] = ()
    # How an old tool result begins once the harness has cleared it.
    cleared_results: tuple[str, ...] = ()
    # Patterns for the start of a result that stands in for a file that was read before.
    unchanged_patterns: tuple[str, ...] = ()
    # How a user message begins if the harness moves or rewrites it, with its "Ok", on every request.
    attachments: tuple[str, ...] = ()
    # How the user message begins that ends the examples with which the harness opens a conversation.
    example_endings: tuple[str, ...] = ()
    # Words from its request for a summary, when it compacts its history. No person would write them.
    summary_requests: tuple[str, ...] = ()
    # Words that it then puts around the summary, or before it if the summary stands as the model's reply.
    summary_frames: tuple[str, ...] = ()

    def setup_for(self, target: Target) -> Setup:
        if self.setup is None:
            raise ValueError(f"{self.name} has no set-up")
        return self.setup(target)


def tag(name: str) -> tuple[str, str]:
    """The opening and closing of a block in XML style."""
    return f"<{name}>", f"</{name}>"


def json_file(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def quoted(text: str) -> str:
    """A TOML or YAML string. Both read printable text as JSON does, bar JSON's escaped surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)
