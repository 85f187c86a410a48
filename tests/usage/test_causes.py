"""Each cause of a miss, provoked on a real llama-server."""

from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.chat import TOOLS, Harness, log_text, result, says, steps, system, tool, user
from tests.support.llama import CALL_RECALL, PLAIN_TEXT
from tests.usage.support import LONG_SYSTEM, NEXT_STEP, NEXT_TURN, OPENING, causes, last_misses, metrics, reports

# Warming would prevent some of the misses that these tests are out to provoke.
pytestmark = pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})

HERE = Path(__file__).parent
EDITED = [*OPENING[:5], result("call1", "Pruned."), *OPENING[6:]]


def test_a_conversation_that_only_grows_never_misses(llama_proxy, llama_harness):
    llama_harness.play([*OPENING, *NEXT_TURN, *NEXT_STEP])
    assert [report.misses for report in reports(llama_proxy)] == [[]] * 6


def test_a_changed_system_prompt_is_shown_with_its_line_and_its_cost(llama, llama_proxy, llama_harness):
    llama_harness.ask(OPENING)
    changed = system(LONG_SYSTEM["content"].replace("Branch: main", "Branch: fix-export"))
    llama_harness.ask([changed, *OPENING[1:], *NEXT_STEP])

    [miss], (first, second) = last_misses(llama_proxy), llama.tasks()
    assert (miss.cause, miss.evidence) == ("system_prompt", "- Branch: main\n+ Branch: fix-export")
    assert miss.tokens == pytest.approx(first.prompt - second.cached, rel=0.03)
    assert 0 < miss.seconds < reports(llama_proxy)[-1].seconds
    assert f"missed {miss.cost}: the system prompt changed at line 2; {miss.remedy}" in llama_proxy.log()
    assert "fix-export" not in llama_proxy.log()


@pytest.mark.parametrize("dialect", ["messages", "responses"])
def test_the_other_apis_are_counted_and_diagnosed_alike(llama, llama_proxy, dialect):
    with Harness(llama_proxy.url, dialect=dialect, **PLAIN_TEXT) as harness:
        harness.ask(OPENING, max_tokens=2)
        harness.ask(EDITED + NEXT_STEP, max_tokens=2)
    assert [miss.detail for miss in last_misses(llama_proxy)] == ["the harness edited m5"]
    assert [(r.prompt, r.cached) for r in reports(llama_proxy)] == [(t.prompt, t.cached) for t in llama.tasks()]


def test_messages_that_the_user_puts_away_are_not_blamed_on_the_harness(llama_proxy, llama_harness):
    history = [*OPENING, *NEXT_TURN, *steps(2, start=3, lines=25)]
    llama_harness.ask(history)
    history += [says("Fixed."), user("::chapters save export m2-m7")]
    history += [llama_harness.ask(history).message, user("Go on.")]
    llama_harness.ask(history)
    assert causes(llama_proxy) == ["fold"]


def test_a_new_tool(llama_proxy, llama_harness):
    llama_harness.ask(OPENING)
    llama_harness.ask(OPENING + NEXT_STEP, tools=[*TOOLS, tool("grep", "Search files.", "pattern")])
    [miss] = last_misses(llama_proxy)
    assert (miss.cause, miss.detail) == ("tools", "tool 4 was added")
    assert '"name":"grep"' in miss.evidence


@pytest.mark.parametrize(
    ("history", "number"), [(EDITED, 5), ([LONG_SYSTEM, user("Fix the CSV export."), *OPENING[2:]], 1)]
)
def test_an_edited_message_is_named(llama_proxy, llama_harness, history, number):
    llama_harness.ask(OPENING)
    llama_harness.ask(history + NEXT_STEP)
    assert [(miss.cause, miss.detail) for miss in last_misses(llama_proxy)] == [
        ("edit", f"the harness edited m{number}")
    ]


@pytest.mark.llama(flags=["--cache-ram", "0"])
def test_a_subagent_takes_the_slot(llama, llama_proxy, llama_harness):
    llama_harness.ask(OPENING)
    llama_harness.ask([LONG_SYSTEM, user("List the tests.")])
    llama_harness.ask(OPENING + NEXT_STEP)

    [miss], (first, _, last) = last_misses(llama_proxy), llama.tasks()
    assert miss.detail == f"conversation {reports(llama_proxy)[1].conversation} took the slot"
    assert (miss.cause, miss.tokens) == ("evicted", first.prompt - last.cached)


@pytest.mark.llama(template=HERE / "forgetful.jinja")
def test_a_template_that_drops_earlier_reasoning(llama_proxy, llama_harness):
    thinking = [m | {"reasoning_content": log_text(1, 5)} if m["role"] == "assistant" else m for m in OPENING]
    llama_harness.ask(thinking)
    llama_harness.ask(thinking + NEXT_TURN)
    assert causes(llama_proxy) == ["template"]


@pytest.mark.llama(template=HERE / "restless.jinja")
def test_a_template_that_moves_the_tool_list(llama_proxy, llama_harness):
    llama_harness.ask(OPENING)
    llama_harness.ask(OPENING + NEXT_TURN)
    assert causes(llama_proxy) == ["template"]


def test_a_restart_of_the_server_is_named_even_if_the_proxy_restarted_too(llama, llama_proxy, llama_harness):
    llama_harness.ask(OPENING)
    llama.restart()
    llama_proxy.restart()
    llama_harness.ask(OPENING + NEXT_STEP)
    assert [(miss.cause, miss.tokens) for miss in last_misses(llama_proxy)] == [("restart", llama.tasks()[0].prompt)]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.llama(model=name), id=name) for name in ("hybrid", "swa")]
)
def test_a_model_that_cannot_rewind_loses_what_came_before_an_edit_too(llama_proxy, llama_harness, name):
    later = steps(3, start=3, lines=25)
    llama_harness.ask(OPENING + later)
    llama_harness.ask(EDITED + later)
    assert causes(llama_proxy) == ["edit", "rewind"]


@pytest.mark.llama(flags=["--cache-ram", "0"])
def test_a_client_that_goes_round_the_proxy_is_not_guessed_at(llama, llama_proxy, llama_harness):
    llama_harness.ask(OPENING)
    with Harness(llama.url, **PLAIN_TEXT) as stranger:
        stranger.ask([system("Write a title."), user("Fix the export.")], tools=None)
    llama_harness.ask(OPENING + NEXT_TURN)
    assert causes(llama_proxy) == ["unknown"]


@pytest.mark.llama(window=4096)
@pytest.mark.proxy(env={"CHAPTERS_WARM": "true"})
def test_metrics_equal_the_servers_own_counts_through_continuations_and_recalls(llama, llama_proxy, llama_harness):
    history = [LONG_SYSTEM, user("Fix the export."), *steps(10, lines=25), *steps(1, start=10, lines=400)]
    llama_harness.play(history)
    llama_harness.ask([*history, says("Hm."), user("What failed?")], **CALL_RECALL)

    counted, requests, totals = metrics(llama_proxy), reports(llama_proxy), llama.metrics()
    tasks = [task for task in llama.tasks() if task.generated > 1]
    warming = [task for task in llama.tasks() if task.generated == 1]  # no reply is that short
    assert len(tasks) > len(requests) == counted["requests_total/ok"] == counted["request_seconds_count"]
    assert counted["prompt_tokens_total"] == sum(task.prompt for task in tasks)
    assert counted["cached_tokens_total"] == sum(task.cached for task in tasks)
    uncached = counted["prompt_tokens_total"] - counted["cached_tokens_total"]
    assert uncached + sum(task.uncached for task in warming) == totals["prompt_tokens_total"]
    assert counted["completion_tokens_total"] == sum(task.generated for task in tasks)
    assert counted["recalls_total"] > 0
    assert counted["deferred_tokens_total"] > 4096
    misses = [miss for request in requests for miss in request.misses]
    assert {miss.cause for miss in misses if "withdrew" not in miss.detail} == {"continuation"}  # it recalls on and on
    read_again = sum(later.cached < task.prompt for task, later in pairwise(tasks))
    assert 0 < read_again - 1 <= counted["continuations_total"] <= read_again  # one may be for the withdrawn tool
