"""A real llama-server, and the request fields that make a random-weight model say something useful."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from tests.support.make_gguf import CALL_TOKEN, model_path
from tests.support.process import ServerProcess, required_program

Json = dict[str, Any]
END_TOKEN = 2

# A random model scores all tokens about alike, so at temperature 0 it writes the most favoured token that the server's
# tool-call grammar allows. The penalty on the last token written lets a word give way to the next favourite.
GREEDY = {"temperature": 0, "repeat_last_n": 1, "presence_penalty": 5}


def forced_text(word: str = "Done") -> Json:
    """Request fields for a reply of one word, which must be a single token."""
    return GREEDY | {"logit_bias": [[word, 53], [END_TOKEN, 52]]}


def forced_call(tool: str, argument: str, word: str, tool_choice: str = "required") -> Json:
    """Request fields for the call `tool(argument=word)`, streamed or not. The word must be a single token.

    With "required" the reply is the word and then the call, and only the word if `tool_choice` is relaxed later.
    With "auto" every reply is the call alone.
    """
    bias = [[word, 53], [END_TOKEN, 52], ['"', 49], ["}", 40], ["<", 35], [tool, 10], [argument, 10]]
    bias += [[mark, 30] for mark in "{:,>"] + [[space, 8] for space in " \n"]  # Or chance picks tokens such as " {}".
    if tool_choice == "required":
        return GREEDY | {"logit_bias": [*bias, [CALL_TOKEN, 50]], "tool_choice": tool_choice}
    # The model now prefers calling to ending, so it is stopped before it can open a second call.
    return GREEDY | {"logit_bias": [*bias, [CALL_TOKEN, 55]], "tool_choice": tool_choice, "stop": ["</tool_call>"]}


PLAIN_TEXT = forced_text()
ENDLESS_TEXT = {"temperature": 0, "logit_bias": [[" the", 100]]}  # Runs on to `max_tokens` or the window.
CALL_RECALL = forced_call("chapters_recall", "query", "export")
CALL_RECALL_FOREVER = forced_call("chapters_recall", "query", "export", tool_choice="auto")
CALL_BASH = forced_call("bash", "command", "ls")


def llama_binary() -> str:
    return required_program("llama-server", "LLAMA_SERVER")


@dataclass(frozen=True)
class Task:
    """One finished generation, as the server logged it."""

    prompt: int
    uncached: int
    generated: int

    @property
    def cached(self) -> int:
        return self.prompt - self.uncached


class LlamaServer(ServerProcess):
    """One slot of `window` tokens, unless `flags` say otherwise.

    `model` is a name from `make_gguf`. `template` is "strict", a Jinja file, or None for the model's own.
    """

    def __init__(
        self, model: str = "tiny", window: int = 8192, template: str | Path | None = "strict", flags: Sequence[str] = ()
    ) -> None:
        self.binary = llama_binary()
        self.model = model_path(model)
        self.window = window
        self.template = Path(__file__).with_name("strict.jinja") if template == "strict" else template
        self.flags = list(flags)
        super().__init__()

    def command(self) -> list[str]:
        words = [self.binary, "--model", self.model, "--alias", "local", "--host", "127.0.0.1", "--port", self.port]
        words += ["--ctx-size", self.window, "--parallel", 1, "--metrics", "--jinja", "--no-warmup"]
        if self.model.stat().st_size < 50e6:
            words += ["--threads", 1]  # On so small a model, more threads only wait for each other.
        if self.template:
            words += ["--chat-template-file", Path(self.template).absolute()]
        return [*map(str, words), *self.flags]

    def request(self, path: str, body: Json | None = None) -> httpx.Response:
        """GET, or POST if there is a body, with the key from `flags` if there is one."""
        key = self.flags[self.flags.index("--api-key") + 1] if "--api-key" in self.flags else "local"
        method, headers = "GET" if body is None else "POST", {"Authorization": f"Bearer {key}"}
        return httpx.request(method, self.url + path, json=body, headers=headers, timeout=60, trust_env=False)

    def ready(self) -> bool:
        return super().ready() and self.request("/health").status_code == 200

    def count(self, body: Json) -> int:
        """The prompt size of a chat request."""
        prompt = self.request("/apply-template", body).raise_for_status().json()["prompt"]
        return len(self.request("/tokenize", {"content": prompt, "add_special": True}).json()["tokens"])

    def metrics(self) -> dict[str, float]:
        """Counters since the last start. `prompt_tokens_total` counts only what was not cached."""
        text = self.request("/metrics").raise_for_status().text
        return {name: float(value) for name, value in re.findall(r"^llamacpp:(\w+) (\S+)$", text, re.MULTILINE)}

    def tasks(self) -> list[Task]:
        """Every generation that ran to its end, oldest first, across restarts."""
        self.metrics()  # Answered by the loop that generates, so the last task has been logged.
        timings = (
            r"prompt eval time = .*?/ +(\d+) tokens.*\n.* eval time = .*?/ +(\d+) tokens"
            r"(?s:.*?)stop processing: n_tokens = (\d+)"
        )
        found = [map(int, match) for match in re.findall(timings, self.log())]
        # The slot holds the prompt and all that was generated but the last token.
        return [Task(held - generated + 1, uncached, generated) for uncached, generated, held in found]

    def overflows(self) -> int:
        """How many requests were refused as too large for the window."""
        self.metrics()
        return len(re.findall(r"send_error.*exceeds the available context size", self.log()))
