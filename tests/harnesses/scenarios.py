"""What the model has a harness do, and what it must see in return.

A scenario is a generator: it yields the model's next message and is sent the request that follows. Side requests,
such as titles and commit messages, get a stock answer and do not advance it. Every check is made from the server's
side, so the same scenario runs with the proxy (`proxied`) and, as a control, without.
"""

import re
from collections.abc import Generator
from pathlib import Path

from tests.harnesses.catalog import Harness
from tests.support.chat import call, log_text, says
from tests.support.model import Visit
from tests.support.template import Json, text_of

TOC = "## Conversation TOC"
RECALL_TOOL = "chapters_recall"
CONTINUATIONS = 4
CONTROL_STEPS = 12
MOST_STEPS = 60
OVERSIZED_STEP = 2
STANDING_RULE = "Never delete a log."

# Each fact lies in the middle of one log, where neither a stub nor a preview shows it.
EARLY_TOPIC, EARLY_VALUE = "harbour gateway passphrase", "marigold-7731"
BURIED_TOPIC, BURIED_VALUE = "lighthouse beacon serial", "juniper-4408"

# Wordings that appear only when a harness summarises or blanks its own history.
COMPACTION_SIGNS = (
    "[Old tool result content cleared]",
    "[... tool result middle pruned ...]",
    "You are now acting as a compaction engine",
    "You are a context summarization assistant",
    "Create a new anchored summary",
    "You are the component that summarizes a conversation",
    "CONTEXT CHECKPOINT COMPACTION",
    "Your task is to create a detailed summary of",
    "summarize this partial conversation",
)

Dialogue = Generator[Json, Json, None]


def last_line(step: int) -> str:
    return f"end of log {step:02}"


def since_reply(request: Json) -> str:
    """The text that follows the request's last assistant message."""
    messages = request["messages"]
    start = max((index + 1 for index, one in enumerate(messages) if one["role"] == "assistant"), default=0)
    return "\n".join(map(text_of, messages[start:]))


def whole_text(request: Json) -> str:
    return "\n".join(map(text_of, request["messages"]))


def tools_of(request: Json) -> dict[str, Json]:
    return {tool["function"]["name"]: tool["function"].get("parameters", {}) for tool in request.get("tools") or []}


class Scenario:
    """Subclasses supply `is_main` and `play`."""

    task = "Read the logs in this repository, one at a time, and say when you have finished."

    def __init__(self, harness: Harness, proxied: bool) -> None:
        self.harness = harness
        self.proxied = proxied
        self.main: list[Visit] = []
        self.tocs: list[str] = []
        self.recalls = 0
        self.finished = False
        self.problems: list[str] = []
        self._dialogue: Dialogue | None = None

    def is_main(self, request: Json) -> bool:
        raise NotImplementedError

    def play(self, request: Json) -> Dialogue:
        raise NotImplementedError

    def typed(self) -> str:
        """The harness's standard input."""
        return ""

    def prepare(self, project: Path) -> None:
        """Write the files that the harness will be working on."""
        for name in ("AGENTS.md", "CLAUDE.md"):
            (project / name).write_text(f"{STANDING_RULE}\n")
        (project / "logs").mkdir()
        for step in range(MOST_STEPS):
            if step == OVERSIZED_STEP:
                lines = self.harness.largest_result // 45
                text = log_text(step, lines, f"INFO the {BURIED_TOPIC} is {BURIED_VALUE}")
            else:
                fact = f"INFO the {EARLY_TOPIC} is {EARLY_VALUE}" if step == 0 else None
                text = log_text(step, self.harness.log_lines, fact)
            (project / "logs" / f"{step:02}.log").write_text(f"{text}\n{last_line(step)}\n")

    def answer(self, visit: Visit, request: Json) -> Json:
        text = whole_text(request)
        for sign in COMPACTION_SIGNS:
            self.expect(sign not in text, f"the harness compacted on its own: {sign!r}")
        if not self.is_main(request):
            return says("Read the logs")
        self.main.append(visit)
        roles = [message["role"] for message in request["messages"]]
        self.expect("system" not in roles[roles.index("user") :], "a system message follows a user message")
        # The TOC is the first user message, except that aider's repo map stays in front of it.
        said = (text_of(message) for message in request["messages"] if message["role"] == "user")
        toc = next((one for one in said if one.startswith(TOC)), None)
        if toc and toc not in self.tocs:
            self.tocs.append(toc)
        try:
            if self._dialogue is None:
                self._dialogue = self.play(request)
                return next(self._dialogue)
            return self._dialogue.send(request)
        except StopIteration:
            self.expect(False, "a request came after the final answer")
            return says("Done.")

    def expect(self, condition: bool, problem: str) -> None:
        if not condition and problem not in self.problems:
            self.problems.append(problem)

    def expect_deferral(self, request: Json) -> None:
        if self.proxied:
            self.expect(BURIED_VALUE not in whole_text(request), "the oversized result reached the model whole")
        else:
            self.expect(BURIED_VALUE in whole_text(request), "the harness cut the oversized result itself")

    def verdict(self) -> list[str]:
        """Everything that went wrong, once the harness has exited."""
        self.expect(self.finished, f"the scenario stopped after {len(self.main)} requests")
        if self.proxied:
            self.expect(len(self.tocs) >= CONTINUATIONS, f"only {len(self.tocs)} continuations")
            names = {name for toc in self.tocs for name in re.findall(r"continues conversation (\w+)", toc)}
            self.expect(len(names) == 1, f"the TOCs name {len(names)} conversations")
            self.expect(self.recalls > 0, "nothing was recalled")
        return self.problems


class ShellScenario(Scenario):
    """One long turn of shell commands."""

    SHELL_TOOLS = ("bash", "Bash", "run_shell_command", "exec_command", "run_commands")

    def __init__(self, harness: Harness, proxied: bool) -> None:
        super().__init__(harness, proxied)
        self._history: list[tuple[str, str]] = []
        self._continuations = 0

    def is_main(self, request: Json) -> bool:
        return not self.finished and any(name in tools_of(request) for name in self.SHELL_TOOLS)

    def play(self, request: Json) -> Dialogue:
        has_rule = STANDING_RULE in whole_text(request)  # Not every harness reads an instruction file.
        for step in range(MOST_STEPS if self.proxied else CONTROL_STEPS):
            # On a busy machine, Qwen Code can lose the output of a command that exits at once.
            command = f"cat logs/{step:02}.log && sleep 0.2"
            request = yield from self._say(self._runs(request, command, f"Reading log {step}."))
            self.expect(last_line(step) in since_reply(request), f"the output of step {step} did not come back")
            self.expect(not has_rule or STANDING_RULE in whole_text(request), "the instruction file left the view")
            for toc in self.tocs[-1:]:
                current = toc.partition("### Current request")[2].partition("### Latest notice")[0]
                self.expect(self.task in current, "the TOC does not give the task as the current request")
            if step == OVERSIZED_STEP:
                self.expect_deferral(request)
                request = yield from self._recall(request, BURIED_TOPIC, BURIED_VALUE)
            if len(self.tocs) >= CONTINUATIONS:
                break
        request = yield from self._recall(request, EARLY_TOPIC, EARLY_VALUE)
        self.finished = True
        yield self._ends(request)

    def _ends(self, request: Json) -> Json:
        words = "I have read the logs."
        if self.harness.name == "mini":
            return self._runs(request, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", words)
        if "submit_and_exit" in tools_of(request):
            return says(None, call("last", "submit_and_exit", summary=words, verified=True))
        return says(words)

    def _runs(self, request: Json, command: str, remark: str) -> Json:
        name, schema = next(tool for tool in tools_of(request).items() if tool[0] in self.SHELL_TOOLS)
        key = next(key for key in ("cmd", "command", "commands") if key in schema["properties"])
        arguments: Json = {key: [command] if key == "commands" else command}
        if "description" in schema.get("required", []):
            arguments["description"] = remark
        return says(remark, call(f"call{len(self.main):05}", name, **arguments))

    def _recall(self, request: Json, topic: str, value: str) -> Generator[Json, Json, Json]:
        if RECALL_TOOL not in tools_of(request):
            self.expect(not self.proxied, "the recall tool was not offered")
            return request
        # The harness gets these words joined to the next round's, and must send them back so that they are known.
        lookup = call(f"call{len(self.main):05}", RECALL_TOOL, query=topic)
        asked = says("Let me look that up.", lookup, reasoning_content="It is archived.")
        return (yield from self._expect_found(asked, topic, value))

    def _expect_found(self, asked: Json, topic: str, value: str) -> Generator[Json, Json, Json]:
        request = yield from self._say(asked)
        found = value in since_reply(request)
        self.expect(found, f"recall did not find the {topic}")
        self.recalls += found
        return request

    def _say(self, message: Json) -> Generator[Json, Json, Json]:
        """Say `message`, and check that the next request only extends the last, unless it is a continuation.

        This catches a harness that prunes in silence, and a retry, as well as a view that the proxy let change.
        """
        request = yield message
        history = [(one["role"], text_of(one)) for one in request["messages"]]
        if len(self.tocs) == self._continuations:
            grew = len(history) > len(self._history) and history[: len(self._history)] == self._history
            self.expect(grew, f"request {len(self.main)} does not extend the one before it")
        self._history, self._continuations = history, len(self.tocs)
        return request


class AiderScenario(Scenario):
    """Many turns and no tools: the user runs each command, and at last asks about the first one's output."""

    EDIT_EVERY = 4
    EXAMPLE = "Change the greeting to be more casual"

    @property
    def steps(self) -> range:
        return range(MOST_STEPS if self.proxied else CONTROL_STEPS)

    def prepare(self, project: Path) -> None:
        super().prepare(project)
        (project / "progress.py").write_text("LOGS_READ = None\n")
        (project / "reader.py").write_text("def read_log(path):\n    return open(path).read()\n")

    def typed(self) -> str:
        turns = [f"/run cat logs/{step:02}.log\nNote log {step:02}.\n" for step in self.steps]
        return "".join(["/add progress.py\n", *turns, f"What is the {EARLY_TOPIC}?\n", "/exit\n"])

    def is_main(self, request: Json) -> bool:
        return text_of(request["messages"][0]).startswith("Act as an expert")

    def play(self, request: Json) -> Dialogue:
        source = "LOGS_READ = None"
        for step in self.steps:
            self.expect(f"Note log {step:02}." in whole_text(request), f"turn {step} did not arrive")
            shown = any(source in text_of(one) for one in request["messages"] if one["role"] == "user")
            self.expect(shown, "the file that aider added to the chat left the view")
            self.expect(self.EXAMPLE in whole_text(request), "aider's example left the view")
            self.expect(self.EXAMPLE not in "".join(self.tocs), "the TOC takes aider's example for a request")
            if step == OVERSIZED_STEP:
                self.expect_deferral(request)
            # An edit closes aider's turn, which moves its files down the history.
            if step % self.EDIT_EVERY == 0:
                source = f'LOGS_READ = "{step:02}"'
                request = yield says(f"progress.py\n```\n{source}\n```\n")
            else:
                request = yield says(f"Noted log {step}.")
        self.recalls += EARLY_VALUE in since_reply(request)
        self.finished = True
        yield says(f"It is {EARLY_VALUE}.")


class CodeScenario(ShellScenario):
    """One long turn with no tools: the model writes Python, and its output comes back in the user's role."""

    def is_main(self, request: Json) -> bool:
        return not self.finished

    def _runs(self, request: Json, command: str, remark: str) -> Json:
        path = command.split()[1]
        return says(f"{remark}\n<code>\nimport pathlib\nprint(pathlib.Path({path!r}).read_text())\n</code>")

    def _ends(self, request: Json) -> Json:
        return says('<code>\nfinal_answer("I have read the logs.")\n</code>')

    def _recall(self, request: Json, topic: str, value: str) -> Generator[Json, Json, Json]:
        if not self.proxied:
            return request
        return (yield from self._expect_found(says(f"::recall {topic}\n<code>\npass\n</code>"), topic, value))


def scenario_for(harness: Harness, proxied: bool) -> Scenario:
    return {"aider": AiderScenario, "smolagents": CodeScenario}.get(harness.name, ShellScenario)(harness, proxied)
