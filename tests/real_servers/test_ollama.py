"""A real Ollama: the common conversations, and what it alone does."""

import json
import random

import httpx
import pytest

from tests.real_servers.conversations import CONVERSATIONS, Talk, hold
from tests.support import cued
from tests.support.chat import Harness, log_text, step, system, user
from tests.support.dialects import PATHS
from tests.support.process import wait_until
from tests.support.proxy import Proxy
from tests.support.servers import WINDOW, OllamaServer
from tests.usage.test_doctor import complaints, doctor


@pytest.fixture(scope="module")
def ollama():
    with OllamaServer() as server:
        yield server


@pytest.fixture(scope="module")
def proxy(ollama, tmp_path_factory):
    with Proxy(ollama.url, tmp_path_factory.mktemp("store")) as started:
        yield started


@pytest.mark.parametrize("dialect", PATHS)
def test_conversations(proxy, dialect):
    hold(proxy, dialect, *CONVERSATIONS)


@pytest.mark.parametrize("dialect", PATHS)
def test_text_that_the_estimate_gets_wrong_does_not_cost_the_task(ollama, proxy, dialect):
    pick = random.Random(0)
    history = [system("You read genes."), user("Find the gene.")]
    for number in range(5):
        history += step(number, "".join(pick.choices("acgt", k=1900)))
    with Harness(ollama.url) as direct:  # Ollama itself drops the oldest messages, and says nothing
        assert direct.ask(history[:-2]).usage["prompt_tokens"] + 500 > direct.ask(history).usage["prompt_tokens"]

    with Talk(proxy, dialect) as talk:
        assert talk.ask(history).text == cued.SAID
    (row,) = talk.logged
    assert row["overflows"]
    assert row["continuations"]
    assert row["prompt"] < WINDOW - 200


@pytest.mark.parametrize("stream", [True, False])
def test_the_model_keeps_its_reasoning_over_a_recall_in_responses(proxy, stream):
    def growth(dialect):
        with Talk(proxy, dialect, stream=stream) as talk:
            outcome = talk.ask([system(f"You stream: {stream}."), user("THIN")])
        return outcome.usage["prompt_tokens"] - talk.logged[0]["prompt"]

    # Ollama's whole answer leaves out the one token of text before the call. The reasoning has four.
    assert growth("responses") == growth("chat") - (not stream)


def test_reasoning_that_comes_back_in_responses_is_weighed(proxy):
    thought = log_text(0, 60)
    item = {"type": "reasoning", "summary": [{"type": "summary_text", "text": thought}], "encrypted_content": thought}
    with Talk(proxy, "responses") as talk:
        body = talk.body([user("Check it."), *step(0, lines=1)])
        body["input"].insert(1, item)
        talk.post(json.dumps(body).encode())
    (row,) = talk.logged
    assert row["metered"] > 0.7 * row["prompt"] > 700
    assert row["cached"] is None  # Ollama said 0


def test_a_limit_that_ollama_ignores_is_kept(proxy):
    with Talk(proxy, "chat", max_tokens=None, max_completion_tokens=20) as talk:
        assert talk.ask([user("LONG")]).usage["completion_tokens"] == 20


def test_a_reply_with_no_limit_never_pushes_the_prompt_out_of_the_window(proxy):
    with Talk(proxy, "chat", max_tokens=None, stream=False) as talk:
        talk.ask([system(log_text(0, 100)), user("LONG")], tools=None)
    (row,) = talk.logged
    assert row["completion"] > 100
    assert row["prompt"] + row["completion"] <= WINDOW


def test_each_name_of_a_loaded_model_has_its_window(ollama, proxy):
    ollama.cli("cp", "local", "alias")
    with Talk(proxy, "chat") as talk:
        for name in "local", "alias", "library/local":
            talk.ask([user("Hello.")], model=name)
    assert ollama.loaded() == ["local:latest"]
    assert [row["window"] for row in talk.logged] == [WINDOW] * 3


def test_ollamas_own_api_passes_through_with_a_warning(proxy):
    body = {"model": "local", "messages": [user("Hello.")], "stream": False}
    answer = httpx.post(f"{proxy.url}/api/chat", json=body, timeout=60, trust_env=False).json()
    assert answer["message"]["content"] == cued.SAID
    assert "passed through unmanaged" in proxy.log()


def test_doctor_loads_no_model_unasked_and_gives_ollamas_remedies(ollama):
    ollama.cli("stop", "local")
    wait_until(lambda: not ollama.loaded(), "the model to be unloaded")
    code, checks = doctor(ollama.url)
    assert (code, ollama.loaded()) == (1, [])
    assert "--model" in checks["server"]["finding"]

    code, checks = doctor(ollama.url, "--model", "local", "--probe")
    assert (code, complaints(checks)) == (0, dict.fromkeys(["window", "counting", "cache"], "warn"))
    assert "OLLAMA_CONTEXT_LENGTH" in checks["window"]["remedy"]
    assert doctor(ollama.url)[0] == 0
