"""The whole job, with nothing scripted: the `openai` client, the proxy, and llama-server with a strict template."""

import openai
import pytest

from tests.server.story import START, TASK
from tests.support.chat import TOOLS, Harness, log_text, says, step, steps, system, user
from tests.support.llama import CALL_RECALL, CALL_RECALL_FOREVER, ENDLESS_TEXT, PLAIN_TEXT
from tests.support.process import wait_until
from tests.support.store import requests


@pytest.fixture
def client(llama_proxy):
    http = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{llama_proxy.url}/v1", api_key="local", max_retries=0, http_client=http) as client:
        yield client


def stream(client, history, forced, limit=32_000):
    """The reply's deltas, and its usage."""
    chunks = list(
        client.chat.completions.create(
            model="local",
            messages=history,
            tools=TOOLS,
            max_tokens=limit,
            stream=True,
            stream_options={"include_usage": True},
            extra_body=forced,
        )
    )
    return [choice.delta for chunk in chunks for choice in chunk.choices], chunks[-1].usage


@pytest.mark.llama(window=8192)
@pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})  # Warming would be prefill that belongs to no request.
def test_a_conversation_five_windows_long(client, llama, store):
    history, told = [system("Work in small steps, and check each one. " * 60), user(TASK)], []
    for _ in range(65):
        # A hit rate also depends on how much is new, so the step after a continuation is a short one.
        just_continued = len(told) > 1 and told[-1] < told[-2]
        history += step(len(told), "ok") if just_continued else step(len(told), lines=20 + len(told) % 4 * 10)
        told.append(stream(client, history, PLAIN_TEXT)[1].prompt_tokens)

    tasks, logged = llama.tasks(), requests(store)
    children = [index for index, row in enumerate(logged) if row["continuations"]]
    assert llama.count({"messages": history, "tools": TOOLS}) > 5 * llama.window
    assert llama.overflows() == 0
    assert [task.prompt for task in tasks] == told == [row["prompt"] for row in logged]
    assert [task.cached for task in tasks] == [row["cached"] for row in logged]
    assert llama.metrics()["prompt_tokens_total"] == sum(task.uncached for task in tasks)
    assert len(children) >= 5
    for child in children:
        assert tasks[child].prompt < tasks[child - 1].prompt * 2 / 3
        assert all(after.cached > 0.95 * after.prompt for after in tasks[child + 1 : child + 2])
    for index in set(range(1, len(tasks))) - set(children):
        assert tasks[index].cached >= tasks[index - 1].prompt
    assert [row["metered"] for row in logged] == pytest.approx([task.prompt for task in tasks], rel=0.01)


def tools_called(deltas):
    return [call.function.name for delta in deltas for call in delta.tool_calls or [] if call.function.name]


@pytest.mark.proxy(env={"CHAPTERS_RECALL_ROUNDS": "1"})
def test_a_streamed_recall_is_answered_unseen(client, llama, store):
    history = [*START, *steps(14)]
    deltas, usage = stream(client, history, CALL_RECALL_FOREVER)
    rounds = llama.tasks()
    assert tools_called(deltas) in (["bash"], ["read"], ["write"])  # all that is left when recall is taken away
    assert requests(store)[-1]["recalls"] == 2
    assert rounds[1].prompt > rounds[1].cached >= rounds[0].prompt
    assert usage.prompt_tokens == rounds[-1].prompt
    assert llama.overflows() == 0


@pytest.mark.proxy(env={"CHAPTERS_RECALL_ROUNDS": "1"})
def test_a_required_call_that_recalls_can_still_end(client, llama, store):
    deltas, _ = stream(client, [*START, *steps(14)], CALL_RECALL, limit=100)
    assert tools_called(deltas) in (["bash"], ["read"], ["write"])
    assert requests(store)[-1]["recalls"] >= 1


def test_sockets_that_the_server_closes_are_never_noticed(llama_harness, llama):
    for number in range(40):
        assert llama_harness.ask([user(f"Say it, {number}.")], stream=number % 3 > 0).text == "Done"
    assert len(llama.tasks()) == 40
    llama.restart()
    assert llama_harness.ask(START).text == "Done"


def test_hanging_up_frees_the_slot(llama_harness, llama):
    with llama_harness.open(START, tools=None, max_tokens=None, presence_penalty=0, **ENDLESS_TEXT) as live:
        assert any(" the" in line for line in live.iter_lines())
    wait_until(lambda: llama.metrics()["requests_processing"] == 0, "the slot to be free")
    assert "cancel task" in llama.log()


@pytest.mark.llama(window=2048)
def test_a_small_window_with_turns_chinese_and_large_results(llama_proxy, llama):
    history = list(START)
    for turn in range(6):
        history += [*step(turn, log_text(turn, 500)), *step(turn + 50, "导出丢失了三行数据。" * 20), says("Done")]
        history.append(user(f"{TASK} 第{turn}次。"))
    with Harness(llama_proxy.url, **PLAIN_TEXT) as harness:
        assert {outcome.text for outcome in harness.play(history)} == {"Done"}
    assert llama.overflows() == 0
