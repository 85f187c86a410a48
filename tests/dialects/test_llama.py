"""The makers' own clients, through the proxy, to a real llama-server."""

import json
import re
from unittest import mock

import anthropic
import openai
import pytest

from chapters import codec
from chapters.dialects import DIALECTS
from chapters.dialects.base import Prompt
from tests.support import make_gguf
from tests.support.chat import SYSTEM, TOOLS, call, log_text, result, says, step, user
from tests.support.dialects import PATHS, TRANSLATED
from tests.support.llama import CALL_RECALL, LlamaServer

NEEDLE = "the export job runs as marigold7731"
GREEDY = ["--temp", "0", "--repeat-last-n", "1", "--presence-penalty", "5"]


@pytest.fixture(scope="module")
def eager_model(tmp_path_factory):
    """A model that says "export", and then recalls that word if a call is required.

    llama.cpp drops `logit_bias` from a Messages request, so the bias goes into the weights. Input and output share
    one matrix: with a large first column, every state points along it, and that column is each token's score.
    """
    recipe = make_gguf.RECIPES["tiny"]
    weights = dict(make_gguf.random_weights(recipe, recipe.read("config.json") | make_gguf.RANDOM_SHAPE))
    matrix = weights["token_embd.weight"]
    matrix[:, 0] = 10
    with LlamaServer() as server:
        for word, bias in CALL_RECALL["logit_bias"]:
            tokens = server.request("/tokenize", {"content": word}).json()["tokens"] if isinstance(word, str) else word
            matrix[tokens, 0] += bias / matrix.shape[1] ** 0.5
    path = tmp_path_factory.mktemp("model") / "eager.gguf"
    with mock.patch.object(make_gguf, "random_weights", return_value=weights.items()):
        make_gguf.build("tiny", path)
    return path


@pytest.fixture
def eager(eager_model):
    server = LlamaServer(window=4096, flags=GREEDY)
    server.model = eager_model
    server.env["LLAMA_SERVER_SLOTS_DEBUG"] = "1"  # /slots then shows the last prompt.
    with server:
        yield server


def with_anthropic(url, body, stream):
    with anthropic.Anthropic(base_url=url, api_key="local", max_retries=0) as client:
        if stream:
            with client.messages.stream(**body) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**body)
        prompt = reply.usage.input_tokens + reply.usage.cache_read_input_tokens
    assert "chapters_recall" not in reply.model_dump_json()
    return "".join(block.text for block in reply.content if block.type == "text"), prompt


def with_openai(url, body, stream):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="local", max_retries=0) as client:
        reply = client.responses.create(**body, stream=stream)
        if stream:
            *events, last = reply
            reply = last.response
            assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == reply.output_text
    assert "chapters_recall" not in reply.model_dump_json()
    return reply.output_text, reply.usage.input_tokens


def test_a_client_runs_past_continuations_and_recalls(eager, start_proxy, dialect):
    proxy = start_proxy(eager.url, env={"CHAPTERS_RECALL_ROUNDS": "1"})
    client = {"messages": with_anthropic, "responses": with_openai}[dialect]

    def ask(stream, **fields):
        chat = {"model": "local", "max_tokens": 200, "messages": history, "tools": TOOLS, **fields}
        text, prompt = client(proxy.url, TRANSLATED[dialect].request(chat), stream)
        assert prompt in [task.prompt for task in eager.tasks()[-2:]]  # The last may be a warming.
        return text

    history = [SYSTEM, user("Read the logs."), *step(0, log_text(0, 30, NEEDLE))]
    for number in range(1, 16):
        history += step(number, lines=600 if number == 3 else 30)
        assert ask(stream=number % 2 == 0) == "export"
    assert proxy.log().count("continued") >= 3
    assert "deferred" in proxy.log()
    assert NEEDLE not in eager.request("/slots").json()[0]["prompt"]

    for number, stream in ((20, True), (21, False)):
        history += step(number, lines=1)
        text = ask(stream, tool_choice="required")
        assert set(text.split("\n\n")) == {"export"}
        assert re.search(f"<tool_response>[^<]*{NEEDLE}", eager.request("/slots").json()[0]["prompt"])
    history += [says(text), user("Thank you.")]
    ask(stream=True)
    assert eager.overflows() == 0


def test_the_proxy_renders_a_prompt_as_the_server_will(eager, dialect):
    def texts(*words):
        return [{"type": "text", "text": word} for word in words]

    history = [
        {"role": "system", "content": texts("x-anthropic-billing-header: cc_version=2; cch=a5145;", "Be brief.")},
        user(texts("First part.", "Second pärt.")),
        says("Both.", call("a", "read", path="ä"), call("b", "bash", command="ls"), reasoning_content="Hm."),
        result("a", texts("one", "two")),
        result("b", ""),
        says("Done."),
        user("Go on."),
    ]
    body = TRANSLATED[dialect].request({"model": "local", "max_tokens": 1, "messages": history, "tools": TOOLS})
    body["tools"] += [{"type": "web_search"}] if dialect == "responses" else []
    ours = DIALECTS[dialect]
    request = ours.parse(json.dumps(body).encode())
    sent = [message for _, message in ours.read(request.items)]
    for messages in (sent, [message.but() for message in sent]):
        prompt = Prompt(request.header, messages)
        eager.request(PATHS[dialect], json.loads(ours.body(request, prompt, None, {}))).raise_for_status()
        rendered = eager.request("/apply-template", json.loads(codec.join_object(ours.as_chat(request, prompt))))
        assert rendered.json()["prompt"] == eager.request("/slots").json()[0]["prompt"]
