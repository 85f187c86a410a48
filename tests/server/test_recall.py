"""The hidden tool: the model can reach every byte of its past, and the harness never knows."""

import json
import random
import re

import pytest

from tests.server.story import NEEDLE, START, TASK, long_history, toc_of
from tests.support.chat import SYSTEM, TOOLS, call, log_text, recalls, result, says, step, steps, tool, user
from tests.support.model import Reply, fails

LOOKUP = call("r1", "chapters_recall", query="ZEBRA")
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


def endless(ref="m3"):
    return [recalls(f"r{number}", ref=ref, lines=f"{1 + number * 40}-") for number in range(70)]


@both_ways
@pytest.mark.model(fragment=3)
def test_the_harness_gets_all_rounds_as_one_message_and_the_exchange_is_put_back(harness, proxy, stream):
    history = long_history()
    outcome = harness.ask(history, says("Let me look.", LOOKUP), says("It is 7319."), stream=stream)
    assert (outcome.message, outcome.finish) == (says("Let me look.\n\nIt is 7319."), "stop")
    assert b"chapters_recall" not in outcome.raw
    assert len({event["id"] for event in outcome.events}) == 1
    assert NEEDLE in outcome.prompt[-1]["content"]
    assert outcome.usage["prompt_tokens"] == outcome.seen.prompt_tokens
    assert outcome.usage["completion_tokens"] == sum(one.generated for one in outcome.rounds)

    proxy.restart()
    after = harness.ask([*history, outcome.message, user("Thanks.")])
    assert after.prompt == [*outcome.prompt, says("It is 7319."), user("Thanks.")]


@both_ways
def test_a_recall_beside_real_calls(harness, stream):
    history, before, behind = long_history(), call("a", "bash", command="ls"), call("b", "read", path="x")
    outcome = harness.ask(history, says(None, before, LOOKUP, behind), stream=stream)
    assert (outcome.message, outcome.finish) == (says(None, before, behind), "tool_calls")
    after = harness.ask([*history, outcome.message, result("a", "x"), result("b", "y")])
    asked, *answers = after.prompt[len(outcome.prompt) :]
    assert [one["id"] for one in asked["tool_calls"]] == [one["tool_call_id"] for one in answers]
    assert [NEEDLE in one["content"] for one in answers].count(True) == 1


def test_an_unread_answer_survives_a_continuation(harness):
    history, real = long_history(8), call("a", "bash", command="ls")
    outcome = harness.ask(history, says(None, LOOKUP, real))
    after = harness.ask([*history, outcome.message, result("a", log_text("a", 140))])
    assert toc_of(after) != toc_of(outcome)
    assert NEEDLE in after.prompt_text


def test_text_before_a_recall_streams_live(harness):
    with harness.open(long_history(), says("Let me look.", LOOKUP), Reply(delay=600)) as live:
        assert any("Let me look." in line for line in live.iter_lines())


def test_a_retry_starts_afresh(harness):
    history = long_history()
    first = harness.ask(history, recalls(query="ZEBRA"), says("Sure."))
    retry = harness.ask(history, says("Sure."))
    assert retry.prompt == first.rounds[0].messages
    assert harness.ask([*history, says("Sure."), user("Go on.")]).prompt[:-2] == retry.prompt


@both_ways
def test_a_failure_after_a_recall_is_an_error(harness, stream):
    outcome = harness.ask(START, says("Let me look.", LOOKUP), fails(500, "Out of memory"), stream=stream)
    assert (outcome.error["message"], outcome.done) == ("Out of memory", False)


def test_messages_arguments_and_artifacts_are_all_searched(harness):
    writing = says(None, call("w", "write", path="a.py", content="import os\ndef parseHttpHeader_v2(): ..."))
    history = [*START, writing, result("w", "Written."), *step(0, log_text(0, 3000, NEEDLE))]
    history += [*step(1, log_text(1, needle="警告：导出时丢失了三行数据")), *steps(20, start=2)]
    for query, line in [
        ("parseHttpHeader_v2", "def parseHttpHeader_v2(): ..."),
        ("httpheader", "def parseHttpHeader_v2(): ..."),
        ("what is the zebra retry limit", NEEDLE),
        (r"/LIMIT is \d{4}$/", NEEDLE),
        ("丢失", "警告：导出时丢失了三行数据"),
        ("导出丢失数据", "警告：导出时丢失了三行数据"),
    ]:
        answer = harness.recall(history, query=query)
        ref, number = re.match(rf"(m\d+):(\d+): {re.escape(line)}", answer).groups()
        assert harness.recall(history, ref=ref, lines=number).split("\n")[1:] == [line]


def test_each_kind_of_reference_opens(harness):
    history = long_history()
    assert "c1 m1-" in harness.recall(history)
    assert harness.recall(history, ref="m5") == history[5]["content"]
    assert "./check --part 0" in harness.recall(history, ref="m1-m3")
    assert TASK in harness.recall(history, ref="c1")
    assert NEEDLE in harness.recall(history, ref="c1", query="ZEBRA")
    assert "m3:" not in harness.recall(history, ref="m6-m20", query="INFO")
    assert harness.recall(history, ref="m5", lines="3-5").split("\n")[1:] == history[5]["content"].split("\n")[2:5]


def test_a_wrong_argument_is_told_what_would_be_right(harness):
    history = long_history()
    for arguments, help_ in [
        ({"ref": "m999"}, "m1 to m61"),
        ({"ref": "m0"}, "m1 to m61"),
        ({"ref": "../store.db"}, "m1 to m61"),
        ({"ref": "c99"}, "c1 to c"),
        ({"ref": "m5", "lines": "900-910"}, "1-51"),
        ({"lines": "1-5"}, "ref"),
        ({"query": "/(/"}, "regex"),
    ]:
        assert help_ in harness.recall(history, **arguments), arguments
    broken = LOOKUP | {"function": {"name": "chapters_recall", "arguments": '{"query": "ZE'}}
    assert "query" in harness.ask(history, says(None, broken), says()).prompt[-1]["content"]


@pytest.mark.model(window=1_000_000)
@pytest.mark.proxy(env={"CHAPTERS_RECALL_TOKENS": "150000"})
def test_a_one_line_file_of_megabytes_is_read_back_byte_for_byte(harness):
    pick = random.Random(0)
    words = ["export", "return", "导出", "🙂", '"\\', "\t", "\r", "  ", "window", "module", "ab12"]
    text = "".join(pick.choices(words, k=500_000))
    assert len(text.encode()) > 2_000_000
    history, pages, wanted = [*START, *step(0, text)], [], "1"
    while wanted:
        _, page, *rest = harness.recall(history, ref="m3", lines=wanted).split("\n")
        pages.append(page)
        wanted = rest and re.search(r'lines="(.+?)"', rest[0])[1]
    assert len(pages) > 3
    assert "".join(pages) == text


def test_a_match_deep_in_a_long_line_is_shown_in_its_place(harness):
    history = [*START, *step(0, "var a=1;" * 200_000 + NEEDLE + "var b=2;" * 200_000)]
    answer = harness.recall(history, query="ZEBRA_RETRY_LIMIT")
    assert NEEDLE in answer
    assert NEEDLE in harness.recall(history, ref="m3", lines=re.search(r'lines="(.+?)"', answer)[1])


@pytest.mark.parametrize(("window", "stream"), [(1024, True), (2048, False), (8192, True)])
@pytest.mark.proxy(env={"CHAPTERS_RECALL_ROUNDS": "2"})
def test_endless_recalling_ends_without_an_overflow(harness, model, window, stream):
    model.window = window
    history = [*START, *step(0, log_text(0, 3000)), *steps(4, start=1)]
    outcome = harness.ask(history, *endless(), stream=stream)
    assert outcome.ok
    assert not model.overflows
    assert (outcome.finish, outcome.message.get("tool_calls")) == ("stop", None)
    assert "limit" in outcome.text
    assert len(outcome.rounds) == 20 + 3 + 1
    assert all(TASK in json.dumps(one.messages) for one in outcome.rounds)
    assert harness.ask([*history, outcome.message, user("Go on.")]).ok


@pytest.mark.model(window=32_768)
def test_six_full_answers_are_allowed_where_the_room_permits(harness):
    outcome = harness.ask([*START, *step(0, log_text(0, 3000))], *endless()[:6], says("Read."))
    answers = [message["content"] for message in outcome.prompt[4:] if message["role"] == "tool"]
    assert outcome.text == "Read."
    assert [answer.count("INFO") > 50 for answer in answers] == [True] * 6


@pytest.mark.model(window=3072)
def test_an_agent_pages_on_while_it_gets_new_text(harness, model):
    log, real = log_text(0, 3000), says(None, call("a", "bash", command="ls"))
    outcome = harness.ask([*START, *step(0, log)], *endless()[:15], real)
    assert outcome.message == real
    for page, visit in enumerate(outcome.rounds[1:]):
        assert log.split("\n")[page * 40] in visit.messages[-1]["content"]
        assert TASK in json.dumps(visit.messages)
    assert not model.overflows


@pytest.mark.parametrize("refs", [["m3"] * 9, [f"m{900 + number}" for number in range(8)]], ids=["same", "wrong"])
def test_an_agent_that_gets_nothing_new_is_told_to_use_its_own_tools(harness, refs):
    real = says(None, call("a", "bash", command="ls"))
    outcome = harness.ask([*START, *step(0, "ok")], *(recalls(f"r{n}", ref=ref) for n, ref in enumerate(refs)), real)
    assert outcome.message == real
    told = ["your other tools" in visit.messages[-1]["content"] for visit in outcome.rounds[1:]]
    assert told == [False] * (len(refs) - 2) + [True] * 2


@pytest.mark.proxy(env={"CHAPTERS_RECALL_ROUNDS": "1"})
def test_the_tool_is_taken_away_for_one_round_before_the_proxy_gives_up(harness):
    real = says(None, call("a", "bash", command="ls"))
    outcome = harness.ask(START, *(recalls(f"r{number}", ref="m9") for number in range(4)), real)
    assert outcome.message == real
    assert [visit.body["tools"] == TOOLS for visit in outcome.rounds] == [False] * 4 + [True]
    assert harness.ask([*START, real, result("a", "ok")]).seen.body["tools"] == outcome.rounds[0].body["tools"]


def test_many_recalls_at_once_share_the_budget(harness, model):
    calls = [call(f"r{number}", "chapters_recall", ref=f"m{3 + 2 * number}") for number in range(25)]
    assert harness.ask(long_history(), says(None, *calls), says("Read.")).text == "Read."
    assert not model.overflows


@pytest.mark.parametrize("tools", [None, []])
def test_a_request_with_no_tools_never_hears_of_the_tool(harness, tools):
    history = [*START, says("Paste it."), user(log_text(0, 3000))]
    for number in range(12):
        history += [says(f"Part {number}?"), user(log_text(number))]
    outcomes = harness.play(history, tools=tools)
    assert toc_of(outcomes[-1])
    assert not any(one.seen.body.get("tools") or "chapters_recall" in one.prompt_text for one in outcomes)


def test_tool_choice_reaches_the_model_and_keeps_the_cache(harness):
    usual = harness.ask(START).seen.body["tools"]
    for choice in ("none", "required", {"type": "function", "function": {"name": "bash"}}):
        body = harness.ask(START, tool_choice=choice).seen.body
        assert (body["tool_choice"], body["tools"]) == (choice, usual)


def test_a_required_call_is_still_required_after_a_recall(harness):
    real = says(None, call("a", "bash", command="ls"))
    outcome = harness.ask(START, recalls(query="export"), real, tool_choice="required")
    assert (outcome.message, outcome.seen.body["tool_choice"]) == (real, "required")


@both_ways
def test_a_structured_reply_holds_nothing_but_its_json(harness, stream):
    wanted = {"response_format": {"type": "json_object"}, "stream": stream}
    outcome = harness.ask(START, recalls(query="export"), says('{"rows": 3}'), **wanted)
    assert json.loads(outcome.text) == {"rows": 3}
    assert outcome.seen.body["response_format"] == wanted["response_format"]
    assert harness.ask(START, *endless("m1"), **wanted).error


@both_ways
def test_several_choices_all_arrive_and_none_can_recall(harness, stream):
    outcome = harness.ask(long_history(), n=3, stream=stream)
    assert outcome.ok
    ended = [choice["index"] for event in outcome.events for choice in event["choices"] if choice["finish_reason"]]
    assert ended == [0, 1, 2]
    assert outcome.seen.body["tools"] == TOOLS
    assert "chapters_recall" not in outcome.prompt_text


def test_a_harness_that_has_a_tool_of_that_name_keeps_it(harness):
    tools = [tool("chapters_recall", "The harness's own.", "query")]
    outcome = harness.ask([SYSTEM, user(TASK)], says(None, LOOKUP), tools=tools)
    assert (outcome.seen.body["tools"], outcome.message) == (tools, says(None, LOOKUP))


@both_ways
def test_words_before_a_recall_stay_out_of_a_structured_reply(harness, stream):
    replies = says("Let me look.", LOOKUP), says('{"rows": 3}')
    outcome = harness.ask(START, *replies, response_format={"type": "json_object"}, stream=stream)
    assert json.loads(outcome.text) == {"rows": 3}


@pytest.mark.parametrize("query", ["KEY_", "/KEY_[A-Z]+/"])
def test_every_match_in_a_long_line_is_found(harness, query):
    filler = "var a=1;" * 20_000
    answer = harness.recall([*START, *step(0, f"{filler}KEY_ONE{filler}KEY_TWO{filler}")], query=query)
    assert "KEY_ONE" in answer
    assert "KEY_TWO" in answer
