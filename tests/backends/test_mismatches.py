"""Servers whose counts and reports are not what they seem."""

import json

import pytest

from chapters.backends.overflow import Overflow, overflow_in
from chapters.dialects import DIALECTS
from chapters.dialects.base import Prompt
from chapters.errors import ServerError
from tests.backends.test_discovery import Ollama, continued
from tests.support.chat import SYSTEM, TOOLS, Harness, log_text, says, step, steps, tool, user
from tests.support.model import CURRENT_VISIT, ModelServer, Reply, fails
from tests.support.store import requests, rows

START = [SYSTEM, user("Check all the parts.")]


class Blind(ModelServer):
    """Counts a prompt without the `field` of its body or of its messages, and generates with it."""

    def __init__(self, field: str) -> None:
        super().__init__(8192, "vllm")
        self.field = field

    async def tokenize(self, request):
        body = CURRENT_VISIT.get().body
        for fields in body, *body["messages"]:
            for name in [name for name in fields if name.startswith(self.field)]:
                del fields[name]
        return await super().tokenize(request)


def play(server, start_proxy, history, **fields):
    with server:
        proxy = start_proxy(server.url)
        with Harness(proxy.url, server, **fields) as harness:
            harness.play(history)
    assert not server.overflows
    return proxy


def test_reasoning_that_a_count_misses_is_found_and_added_from_then_on(start_proxy, store):
    history = list(START)
    for number in range(12):
        asked, answer = step(number, lines=3)
        history += [asked | {"reasoning_content": log_text(number, 60)}, answer]

    proxy = play(Blind("reasoning"), start_proxy, history)

    _, taught, *later = requests(store)
    assert taught["prompt"] - taught["metered"] > 500
    assert all(abs(row["prompt"] - row["metered"]) < 100 for row in later), later
    assert any(row["continuations"] for row in later)
    assert "tokens of the reasoning" in proxy.log()


def test_tools_that_a_count_misses_do_not_bring_a_continuation_at_every_step(start_proxy, store):
    tools = [*TOOLS, tool("patch", log_text(0, 250), "text")]

    proxy = play(Blind("tools"), start_proxy, [*START, *steps(14, lines=25)], tools=tools)

    taught, *later = requests(store)
    assert taught["prompt"] - taught["metered"] > 2500
    assert all(abs(row["prompt"] - row["metered"]) < 100 for row in later), later
    assert 1 <= sum(len(row["continuations"]) for row in later) <= 4
    assert "tokens of the system prompt and tools" in proxy.log()


@pytest.mark.model(flavour="vllm")
def test_vllm_is_asked_to_count_the_namespace_and_custom_tools_that_it_shows(proxy, model):
    member = {"type": "function", **TOOLS[0]["function"]}
    tools = [{"type": "namespace", "name": "agents", "tools": [member]}, {"type": "custom", "name": "apply_patch"}]
    with Harness(proxy.url, model, dialect="responses") as harness:
        outcome = harness.post(json.dumps(harness.body(START) | {"tools": tools}).encode())
    counted = next(visit.body["tools"] for visit in outcome.visits if visit.path == "/tokenize")
    assert [each["function"]["name"] for each in counted] == ["agents__bash", "apply_patch", "chapters_recall"]


def reporting(prompt: int, cached: int | None = None) -> Reply:
    usage = {"prompt_tokens": prompt, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": cached}}
    return Reply(says(), extra={"usage": usage})


class Reporting:
    """Makes a scripted server give the usage that its reply names."""

    named = None

    async def generate(self, visit, body):
        made = await super().generate(visit, body)
        self.named = made.reply.extra["usage"]
        return made

    def _usage(self, visit):
        return {"usage": self.named}


class OldOllama(Reporting, Ollama):
    """It cannot be asked to render a prompt."""


def test_a_prompt_that_was_cut_unseen_is_noticed_and_its_size_not_believed(start_proxy):
    with OldOllama() as server:
        server.configured = 4096
        proxy = start_proxy(server.url)
        with Harness(proxy.url, server, stream=False) as harness:
            harness.fields["model"] = "qwen3"
            grown = [*START, *steps(4, lines=15)]
            history = [*grown, *step(4, "acgt" * 500), *step(5, "tgca" * 500)]
            assert not continued(harness.ask(grown, reporting(1400)))
            assert not continued(harness.ask(history, reporting(1300)))
            assert continued(harness.ask([*history, *step(6, "ok")], reporting(1500)))
    assert proxy.log().count("the server cut the prompt") == 1


class Blocks(Reporting, ModelServer):
    pass


@pytest.mark.parametrize("block", [128, 1056])
def test_what_is_left_over_from_whole_blocks_is_no_miss_but_a_lost_block_is(start_proxy, store, block):
    sizes = [block - 20, 2 * block - 20, 3 * block - 20, 4 * block - 20, 5 * block - 20]
    cached = [0, 0, block, 2 * block, 2 * block]
    with Blocks(32_768, "vllm") as server, Harness(start_proxy(server.url).url, server, stream=False) as harness:
        for count, usage in enumerate(zip(sizes, cached, strict=True)):
            assert harness.ask([*START, *steps(count, lines=2)], reporting(*usage)).ok
    assert rows(store, "SELECT request, tokens FROM misses") == [{"request": 5, "tokens": 2 * block - 20}]


def test_vllms_words_for_a_prompt_that_just_fills_the_window():
    filled = ServerError("The engine prompt length 8192 exceeds the max_model_len 8192. Please reduce prompt.", 400)
    no_output = ServerError("max_tokens must be at least 1, got 0.", 400)
    assert overflow_in(filled) == Overflow(8192, 8192)
    assert overflow_in(no_output) == Overflow(None, None)


@pytest.mark.model(flavour="vllm")
def test_a_harnesss_own_limit_of_zero_is_no_overflow(harness):
    refusal = fails(400, "max_tokens must be at least 1, got 0.")
    outcome = harness.ask([*START, *steps(2)], refusal, max_tokens=0)
    assert (outcome.status, len(outcome.rounds)) == (400, 1)


def test_the_effort_of_a_messages_request_is_counted_and_warmed_with():
    body = {"messages": [user("Hello.")], "output_config": {"effort": "low"}}
    request = DIALECTS["messages"].parse(json.dumps(body).encode())
    prompt = Prompt(request.header, [message for _, message in DIALECTS["messages"].read(request.items)])
    assert DIALECTS["messages"].as_chat(request, prompt)["reasoning_effort"] == b'"low"'
