import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.chat import SYSTEM, log_text, says, steps, system, user
from tests.support.model import Reply, fails
from tests.support.process import wait_until
from tests.usage.support import LONG_SYSTEM, NEXT_STEP, OPENING, causes, get, metrics, reports


def test_a_title_request_and_a_retry_are_no_misses(proxy, harness):
    harness.ask([system(f"Write a title.\n{log_text('titles', 20)}"), OPENING[1]], tools=None)
    harness.play(OPENING)
    harness.ask(OPENING)
    assert not any(report.misses for report in reports(proxy))


def test_a_side_request_without_tools_is_not_held_against_the_next_step(proxy, harness):
    harness.ask(OPENING)
    harness.ask([*OPENING, says("Hm."), user("Summarise.")], tools=None)
    harness.ask(OPENING + NEXT_STEP)
    assert causes(proxy) == []


def test_a_restart_that_was_seen_is_not_blamed_on_the_conversation_that_came_first(proxy, model, harness):
    harness.ask(OPENING)
    model.stop()
    assert harness.ask(OPENING + NEXT_STEP).status == 502
    model.start()
    harness.ask([SYSTEM, user("Hello.")])
    harness.ask(OPENING + NEXT_STEP)

    [miss] = reports(proxy)[-1].misses
    assert (miss.cause, miss.seconds) == ("restart", pytest.approx(miss.tokens / 100))
    assert metrics(proxy)["requests_total/failed"] == 1


@pytest.mark.model(flavour="plain")
@pytest.mark.proxy("--window", 8192)
def test_nothing_is_diagnosed_when_the_server_does_not_report_its_cache(proxy, harness):
    harness.ask(OPENING)
    harness.ask([SYSTEM, *OPENING[1:], *NEXT_STEP])
    assert (causes(proxy), reports(proxy)[-1].cached) == ([], None)


@pytest.mark.model(window=4096)
@pytest.mark.parametrize("restart", [False, True])
def test_a_continuation_between_turns_is_counted_once(proxy, model, harness, restart):
    history = [LONG_SYSTEM, user("Fix the export.")]
    while harness.ask(history, steps(1)[0]).seen.prompt_tokens < 2800:
        history += steps(1, start=len(history), lines=8)
    harness.ask(history, says("Fixed."))
    wait_until(lambda: model.visits[-1].path == "/completion", "the server to be warmed")
    if restart:
        proxy.restart()
    history += [says("Fixed."), user("Now the import.")]
    harness.ask(history, fails(500, "Out of memory."))
    outcome = harness.ask(history)

    assert "Conversation TOC" in outcome.prompt_text
    assert [len(report.continuations) for report in reports(proxy)[-3:]] == [0, 1, 0]
    assert metrics(proxy)["continuations_total"] == 1
    assert causes(proxy) == []
    assert reports(proxy)[-1].parts["toc"] > 0


def test_the_parts_add_up_to_the_servers_count(proxy, harness):
    harness.play([*OPENING, says("Fixed.", reasoning_content=log_text("thoughts", 5)), user("Thanks.")])
    last = reports(proxy)[-1]
    assert sum(last.parts.values()) == last.prompt
    assert [name for name, tokens in last.parts.items() if not tokens] == ["toc"]
    assert max(last.parts, key=last.parts.get) == "results"


def test_only_sixteen_models_that_the_server_has_answered_for_get_series(proxy, harness):
    names = ['a "quoted"\n模型', *(f"model-{number}" for number in range(17))]
    assert not harness.ask([user("Hello.")], fails(404, "No such model."), model="mistyped").ok
    for name in ("x" * 201, *names, names[1]):
        assert harness.ask([user("Hello.")], model=name).ok
    families = list(text_string_to_metric_families(get(proxy, "/metrics").text))
    assert {s.labels.get("model") for family in families for s in family.samples} == {*names[:16], "other", None}
    requests = next(family.samples for family in families if family.name == "chapters_requests")
    counted = {(s.labels["model"], s.labels["outcome"]): s.value for s in requests if s.value}
    expected = {(name, "ok"): 1 for name in names[:16]} | {(names[1], "ok"): 2}
    assert counted == expected | {("other", "ok"): 3, ("other", "failed"): 1}
    totals = get(proxy, "/chapters/state.json").json()["totals"]
    assert (totals["requests"], totals["failed"]) == (21, 1)


def test_the_state_shows_a_request_under_way(proxy, harness):
    progress = {"prompt_progress": {"processed": 2048, "total": 5000}}
    with harness.open(OPENING, Reply(says("Slowly."), pace=0.5, extra=progress), return_progress=True):
        [request] = get(proxy, "/chapters/state.json").json()["live"]
        assert (request["phase"], request["prefilled"], request["prompt"]) == ("prefilling", 2048, 5000)
    proxy.wait_for_log("hung up")
    state = get(proxy, "/chapters/state.json").json()
    assert (state["live"], state["models"]) == ([], [{"name": "local", "server": "llama.cpp", "window": 8192}])
