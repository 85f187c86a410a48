"""Oversized content is stored on arrival, and a stub that leads back to it takes its place."""

import json
import re

import pytest

from tests.server.story import NEEDLE, START, TASK, picture, toc_of
from tests.support.chat import SYSTEM, call, log_text, result, says, step, steps, user
from tests.support.store import artifact_files, chapter_files, sha256, stored_images

HUGE = log_text("huge", 3000, NEEDLE)


def stub_of(harness, text):
    return harness.ask([*START, *step(0, text)]).prompt[-1]["content"]


def reading(call_id, path, text):
    return [says(None, call(call_id, "read", path=path)), result(call_id, text)]


def ref_in(stub):
    return re.search(r'ref="(\w+)"', stub)[1]


def test_an_oversized_result_is_never_prefilled(harness, model, store):
    history = [*START, *step(0, HUGE)]
    stub = harness.play(history)[-1].prompt[-1]
    lines = HUGE.split("\n")
    assert max(visit.prompt_tokens for visit in model.generations) < 2000
    assert stub["tool_call_id"] == "call0"
    assert all(part in stub["content"] for part in (lines[0], lines[-1], "3,001 lines"))
    assert [(path.name, path.read_bytes()) for path in artifact_files(store)] == [(sha256(HUGE), HUGE.encode())]
    assert NEEDLE in harness.recall(history, ref=ref_in(stub["content"]), lines="1501")
    assert NEEDLE in harness.recall(history, ref=sha256(HUGE)[:12], query="ZEBRA")


def test_the_same_content_is_stored_once(harness, store):
    for task in ("One task.", "Another."):
        assert harness.ask([SYSTEM, user(task), *step(0, HUGE)]).ok
    assert len(artifact_files(store)) == 1


def test_a_stubs_outline_suits_the_content(harness):
    filler = "\n" + log_text(0, 400) + "\n"
    assert "## Upgrading" in stub_of(harness, filler.join(["# Guide", "## Installing", "## Upgrading", "The end."]))
    code = filler.join(["import os", "class Exporter:", "def drop_rows(table):", "pass"])
    assert "def drop_rows(table)" in stub_of(harness, code)
    shape = stub_of(harness, json.dumps({"rows": [{"id": n, "city": "Oslo"} for n in range(4000)]}))
    assert "4,000" in shape
    assert "ValueError: bad row 17" in stub_of(harness, log_text(1, 3000, "ValueError: bad row 17"))


@pytest.mark.parametrize(("count", "lines"), [(8, 120), (60, 40), (300, 10)])
def test_parallel_results_share_a_budget(harness, model, count, lines):
    calls = [call(f"c{n}", "read", path=f"part{n}.log") for n in range(count)]
    results = [result(f"c{n}", log_text(n, lines)) for n in range(count)]
    history = [*START, says(None, *calls), *results]
    outcome = harness.ask(history)
    assert outcome.ok
    assert TASK in outcome.prompt_text
    asked = [one["id"] for message in outcome.prompt for one in message.get("tool_calls", [])]
    assert asked == [message["tool_call_id"] for message in outcome.prompt if message["role"] == "tool"]
    assert results[-1]["content"].split("\n")[0] in harness.recall(history, ref=f"m{count + 2}")
    assert not model.overflows


def test_a_call_that_cannot_fit_is_described_and_never_shortened(harness):
    def writing(text):
        return [*START, says(None, call("w", "write", path="out.log", content=text)), result("w", "Written.")]

    assert harness.ask(writing(log_text(0, 280))).prompt == writing(log_text(0, 280))
    *_, answer = harness.ask(writing(HUGE)).prompt
    assert answer["role"] == "tool"
    assert "You called write out.log. It is too large to show; all of it is in m2." in answer["content"]
    assert NEEDLE in harness.recall(writing(HUGE), ref="m2", query="ZEBRA")


def test_a_paste_is_deferred_only_when_it_cannot_fit(harness):
    fits = [SYSTEM, user(log_text(0, 280))]
    assert harness.ask(fits).prompt == fits
    history = [SYSTEM, user(f"Here is the log.\n{HUGE}\nWhy does it retry?")]
    shown = harness.ask(history).prompt[-1]["content"]
    assert "Here is the log." in shown
    assert "Why does it retry?" in shown
    assert NEEDLE in harness.recall(history, ref=ref_in(shown), query="ZEBRA")


def test_a_repeated_result_is_a_pointer_only_while_the_original_is_in_view(harness):
    text = log_text("file", 60)
    assert text not in harness.ask([*START, *reading("a", "x", text), *reading("b", "x", text)]).prompt[-1]["content"]
    history = list(START)
    for number in range(14):
        history += [*reading(f"r{number}", "x", text), says("word " * 600, call("n", "bash")), result("n", "ok")]
    outcomes = harness.play(history)
    assert toc_of(outcomes[-1])
    assert all(text in one.prompt_text for one in outcomes[1::2])


def test_asking_again_for_something_deferred_gets_it_whole(harness):
    text = log_text("file", 260)
    _, first, again = harness.play([*START, *reading("a", "x", text), *reading("b", "x", text)])
    assert text not in first.prompt_text
    assert text in again.prompt_text


def test_an_unchanged_notice_leads_to_the_content(harness):
    history = [*START, *reading("a", "x", HUGE), *reading("b", "x", "File unchanged since last read.")]
    stub = harness.ask(history).prompt[-1]["content"]
    assert NEEDLE in harness.recall(history, ref=ref_in(stub), query="ZEBRA")


def test_an_image_that_leaves_the_view_stays_in_the_store(harness, store):
    part, data = picture(1)
    history = [SYSTEM, user([{"type": "text", "text": "See this."}, part]), says("Seen."), user(TASK), *steps(20)]
    assert "base64" not in json.dumps(harness.ask(history).prompt)
    assert stored_images(store) == [data]
    assert sha256(data) in chapter_files(store)[0].body
    handle = harness.recall(history, ref="m1")
    assert all(fact in handle for fact in ("image/png", "3,000 bytes", sha256(data)[:12]))


def test_lone_surrogates_are_replaced_in_the_view_only(harness, store):
    text = f"cut \ud83d\0\n{HUGE}"
    outcome = harness.ask([SYSTEM, user("Half \udc00 an emoji, and \\ud800."), *step(0, text)])
    assert outcome.ok
    assert outcome.prompt[1]["content"] == "Half \ufffd an emoji, and \\ud800."
    assert artifact_files(store)[0].read_bytes() == text.encode(errors="surrogatepass")


def test_arguments_that_the_server_cannot_parse_are_repaired(llama_harness):
    for arguments in ('{"command": "ls', "", None, "[1]", r'{"command": "echo \ud83d"}', '{"command": NaN}'):
        broken = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": arguments}}
        assert llama_harness.ask([*START, says(None, broken), result("a", "Bad call.")]).ok, arguments


def test_overdrawn_output_is_not_cut_silently(harness):
    shown = stub_of(harness, "\r".join(f"row {number} of an old export" for number in range(100)))
    assert "row 5 " in shown or "m3" in shown
