"""The server reports what the proxy warmed as cached. The ledger must not take that for a hit."""

import json

import pytest

from tests.server.test_warming import HEADER
from tests.support.chat import steps, system, user
from tests.support.process import wait_until
from tests.usage.support import metrics, reports

TASK = user("Find the lost rows.")


def test_a_primed_header_is_no_hit_and_its_miss_is_priced_in_full(llama, llama_proxy, llama_harness):
    llama_harness.ask([HEADER, TASK, *steps(1, lines=5)])
    before = llama.metrics()["prompt_seconds_total"]
    changed = system(HEADER["content"].replace("coding", "careful"))
    llama_harness.ask([changed, TASK, *steps(1, lines=5), *steps(1, start=1, lines=2)], stream=True)

    _, first, priming, second = llama.tasks()
    totals, (opening, missed) = llama.metrics(), reports(llama_proxy)
    prefill = totals["prompt_seconds_total"] - before
    assert (opening.cached, opening.warmed) == (0, first.cached)
    assert missed.prompt - missed.cached == priming.uncached + second.uncached
    assert f"cached 0 (0%) | warmed {first.cached:,}" in llama_proxy.log()

    [miss] = missed.misses
    assert (miss.cause, miss.tokens) == ("system_prompt", pytest.approx(first.prompt - priming.cached, rel=0.03))
    assert miss.seconds == pytest.approx(prefill * miss.tokens / (missed.prompt - missed.cached), rel=0.1)
    assert missed.first_token > prefill

    counted, stats = metrics(llama_proxy), json.loads(llama_proxy.cli("stats", "--json").stdout)
    assert counted["prompt_tokens_total"] == first.prompt + second.prompt
    assert counted["cached_tokens_total"] == first.cached + second.cached
    assert counted["cached_tokens_total"] - counted["warmed_tokens_total"] == stats["cached_tokens"]
    assert stats["hit_rate"] == pytest.approx(1 - totals["prompt_tokens_total"] / stats["prompt_tokens"], abs=0.005)


def test_a_view_warmed_between_turns_is_no_hit_but_nobody_waited_for_it(llama, llama_proxy, llama_harness):
    history = [HEADER, TASK, *steps(4)]
    last = llama_harness.ask(history)
    wait_until(lambda: len(llama.tasks()) == 3)
    llama_harness.ask([*history, last.message, user("Go on.")])

    (*_, warming, request), report = llama.tasks(), reports(llama_proxy)[-1]
    assert (report.warmed, report.cached) == (warming.uncached, request.cached - warming.uncached)
    assert report.continuations and not report.misses
