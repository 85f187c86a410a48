"""Each server's words for a prompt that is too long, as they stand in its source or in its users' reports."""

from collections.abc import Callable
from typing import NamedTuple

import pytest

from chapters.backends.overflow import Overflow, overflow_in
from chapters.errors import ServerError
from tests.support.chat import SYSTEM, Harness, says, steps, user
from tests.support.model import ModelServer, Reply
from tests.support.proxy import Proxy
from tests.support.template import Json

WINDOW = 3000


def nested(message: str) -> Json:
    return {"error": {"message": message, "type": "BadRequestError", "param": None, "code": 400}}


def flat(message: str) -> Json:
    return {"object": "error", **nested(message)["error"]}


def bare(message: str) -> Json:
    return {"error": message}


class Wording(NamedTuple):
    shape: Callable[[str], Json]
    text: str

    def body(self, prompt: int) -> Json:
        return self.shape(self.text.format(window=WINDOW, prompt=prompt, floor=WINDOW + 1))


LIMIT = "This model's maximum context length is {window} tokens"
WORDINGS = {
    "llama.cpp": Wording(nested, "request ({prompt} tokens) exceeds the available context size ({window} tokens)"),
    "vllm 0.11 prompt": Wording(nested, LIMIT + ". However, your request has {prompt} input tokens."),
    "vllm 0.11 reply": Wording(
        nested,
        "'max_tokens' or 'max_completion_tokens' is too large: 4096. "
        f"{LIMIT} and your request has {{prompt}} input tokens (4096 > {{window}} - {{prompt}}).",
    ),
    "vllm 0.18": Wording(
        nested,
        LIMIT + ". However, you requested 4096 output tokens and your prompt contains at least {floor} input tokens",
    ),
    "vllm 0.33 at least": Wording(nested, LIMIT + ". However, your prompt contains at least {floor} input tokens"),
    "vllm 0.33 exactly": Wording(nested, LIMIT + ". However, your prompt contains {prompt} input tokens, which"),
    "vllm 0.33 characters": Wording(
        nested,
        LIMIT + ". However, your prompt contains 91000 characters (more than 90000 characters, which is the upper "
        "bound for 2900 input tokens).",
    ),
    "vllm 0.33 reply": Wording(nested, "max_tokens=4096 cannot be greater than max_model_len={window}. Please"),
    "vllm reply, longer form": Wording(
        nested, "max_tokens=4096 cannot be greater than max_model_len=max_total_tokens={window}. Please request fewer"
    ),
    "vllm engine": Wording(
        nested, "The decoder prompt (length {prompt}) is longer than the maximum model length of {window}. Make sure"
    ),
    "sglang total": Wording(
        flat,
        "Requested token count exceeds the model's maximum context length of {window} tokens. You requested a total "
        "of 9999 tokens: {prompt} tokens from the input messages and 4096 tokens for the completion.",
    ),
    "sglang prompt": Wording(
        flat, "The input ({prompt} tokens) is longer than the model's context length ({window} tokens)."
    ),
    "sglang pool": Wording(
        flat, "Input length ({prompt} tokens) exceeds the maximum allowed length ({window} tokens)."
    ),
    "sglang reply": Wording(
        flat, "max_completion_tokens is too large: 4096.This model supports at most {window} completion tokens."
    ),
    "ollama mlx": Wording(
        nested, "input length ({prompt} tokens) exceeds the model's maximum context length ({window} tokens)"
    ),
    "lm studio": Wording(
        bare,
        "Trying to keep the first 3456 tokens when context the overflows. However, the model is loaded with context "
        "length of only {window} tokens, which is not enough.",
    ),
    "llama-cpp-python": Wording(nested, "Requested tokens (9999) exceed context window of {window}"),
    "anthropic's shape": Wording(nested, "prompt is too long: {prompt} tokens > {window} maximum"),
    "lm studio n_keep": Wording(bare, "Cannot truncate prompt with n_keep: 3456 >= n_ctx: {window}"),
}


def history(task: str) -> list[Json]:
    return [SYSTEM, user(task), *steps(8)]


@pytest.mark.parametrize("name", WORDINGS)
def test_the_window_is_read_and_the_prompt_only_where_it_is_exact(name: str) -> None:
    text = WORDINGS[name].text
    error = ServerError(text.format(window=WINDOW, prompt=5432, floor=WINDOW + 1), 400)

    assert overflow_in(error) == Overflow(WINDOW, 5432 if "{prompt}" in text else None)


@pytest.mark.parametrize("text", ["Context size has been exceeded.", "max_tokens must be at least 1, got 0."])
def test_other_errors_are_not_overflows(text: str) -> None:
    assert overflow_in(ServerError(text, 400), wanted_output=False) is None


@pytest.mark.model(window=16384, flavour="vllm")
def test_after_one_refusal_in_any_wording_the_prompt_fits(proxy: Proxy, model: ModelServer) -> None:
    for name, wording in WORDINGS.items():
        with Harness(proxy.url, model) as harness:
            harness.fields["model"] = name
            size = model.count(harness.body(history(name)))
            assert size > WINDOW

            first = harness.ask(history(name), Reply(status=400, error=wording.body(size)), says("Fits."))
            later = harness.ask(history(f"Another task for {name}"))

        assert (first.text, len(first.rounds), len(later.rounds)) == ("Fits.", 2, 1), name
        for outcome in first, later:
            assert outcome.seen.prompt_tokens + outcome.seen.body["max_tokens"] <= WINDOW, name


@pytest.mark.model(window=16384, flavour="vllm")
def test_a_refusal_that_opens_a_stream_is_an_overflow_too(harness: Harness) -> None:
    refusal = Reply(error={"error": WORDINGS["sglang pool"].body(5000)}, cut_after=0)

    outcome = harness.ask(history("Check."), refusal, says("Fits."))

    assert outcome.text == "Fits."
    assert outcome.seen.prompt_tokens < WINDOW


@pytest.mark.model(window=16384, flavour="vllm")
def test_a_server_that_refuses_everything_is_given_up_on(harness: Harness) -> None:
    refusal = Reply(status=400, error=WORDINGS["vllm 0.33 at least"].body(0))

    outcome = harness.ask(history("Check."), *[refusal] * 20)

    assert (outcome.status, len(outcome.rounds)) == (400, 5)
    assert "maximum context length" in outcome.error["message"]
