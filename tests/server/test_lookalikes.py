"""Two requests may be taken for the same, but the model is never shown one in place of the other."""

import json

import pytest

from tests.server.story import START, picture
from tests.support.chat import SYSTEM, TOOLS, log_text, result, says, step, steps, system, user
from tests.support.template import text_of

pytestmark = pytest.mark.model(strict=False)

WORDS, IMAGE = {"type": "text", "text": "What is this?"}, picture(0)[0]


def legacy_call(city):
    asked = says(None, function_call={"name": "weather", "arguments": json.dumps({"city": city})})
    return [user("Weather here?"), asked, {"role": "function", "name": "weather", "content": "20C"}]


def in_detail(detail):
    return [user([WORDS, IMAGE | {"image_url": IMAGE["image_url"] | {"detail": detail}}])]


@pytest.mark.parametrize("after", [[], steps(5, lines=1)], ids=["newest", "older"])
@pytest.mark.parametrize(
    "versions",
    [
        (legacy_call("Paris"), legacy_call("Tokyo")),
        ([user("def f(x):")], [user("    def f(x):\n        ")]),
        ([user([WORDS, IMAGE])], [user([IMAGE, WORDS])]),
        (in_detail("low"), in_detail("high")),
        ([user("Hi.") | {"unheard_of": 1}], [user("Hi.") | {"unheard_of": 2}]),
    ],
    ids=["function_call", "whitespace", "order", "detail", "unknown field"],
)
def test_each_version_is_sent_as_it_is(harness, proxy, versions, after):
    for version in (*versions, *versions):
        assert harness.ask(history := [SYSTEM, *version, *after]).seen.body["messages"] == history
    assert proxy.cli("verify").returncode == 0


def test_a_stub_is_made_again_from_the_version_that_is_sent(harness, proxy):
    def history(reminder, length):
        output = f"{log_text(0, 2000)}\n<system-reminder>{reminder}</system-reminder>"
        return [*START, *step(0, output), *steps(length, start=1, lines=1)]

    assert "Plan only." in harness.ask(history("Plan only.", 0)).prompt_text
    proxy.restart()
    seen = harness.ask(history("You may edit.", 1)).prompt_text
    assert "You may edit." in seen and "Plan only." not in seen


def test_a_pointer_does_not_outlive_the_text_that_it_points_to(harness):
    history = [*START, *step(0), *step(1, log_text(0))]
    assert "Identical to" in text_of(harness.ask(history).prompt[-1])
    history = [*history[:3], result("call0", "[gone]"), *history[4:], *step(2)]
    assert harness.ask(history).prompt == history


@pytest.mark.parametrize(
    "line",
    ["Today is 2027-01-04 and the appointment is at {}.", "Current deadline: {}", "We close at {} today."],
)
def test_a_time_that_is_no_clock_goes_as_it_is_sent(harness, line):
    harness.ask([system(line.format("14:00")), *START[1:]])
    assert harness.ask(history := [system(line.format("16:30")), *START[1:], *step(0)]).prompt == history


@pytest.mark.parametrize(
    "line", ["Current time: {}", "It is now {} in Oslo.", "<clock>2027-01-04T{}:07Z</clock>", "Heure : {}:59"]
)
def test_a_running_clock_is_told_and_keeps_the_cache(harness, line):
    for length, time in enumerate(["14:00", "14:01", "16:30", "14:00"]):
        outcome = harness.ask([system(line.format(time)), *START[1:], *steps(length, lines=2)])
        assert time in text_of(outcome.prompt[-1 if length else 0])
        assert not outcome.seen.broke_prefix


def test_a_clock_in_unknown_words_is_known_by_its_ticking(harness):
    for length, time in enumerate(["14:00", "14:02", "14:09", "15:30"]):
        outcome = harness.ask([system(f"Uhrzeit: {time}"), *START[1:], *steps(length, lines=2)])
        assert f"Uhrzeit: {time}" in text_of(outcome.prompt[-1 if length else 0])
        assert not outcome.seen.broke_prefix


def test_tools_that_only_change_their_order_keep_the_first(harness):
    first = harness.ask(START).seen.chat["tools"]
    assert harness.ask([*START, *steps(2)], tools=TOOLS[::-1]).seen.chat["tools"] == first
    continued = harness.ask([system("Be brief."), *START[1:], *steps(20)], tools=TOOLS[::-1])
    assert continued.seen.chat["tools"] == first
    assert harness.ask([*START, *steps(21)], tools=TOOLS[:0:-1]).seen.chat["tools"][:-1] == TOOLS[:0:-1]
