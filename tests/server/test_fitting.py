"""What the user sends goes whole whenever the server would take it."""

import pytest

from tests.server.story import picture
from tests.support.chat import SYSTEM, log_text, result, says, step, steps, user
from tests.support.model import fails
from tests.support.store import stored_images
from tests.support.template import RefusalError

FACT, QUESTION = "Die Garantie der Wärmepumpe gilt 17 Jahre.", "Wie lange gilt die Garantie der Wärmepumpe?"


def document(model, tokens):
    """A log of about this many of the server's tokens."""
    return log_text("document", tokens * 400 // model.count({"messages": [user(log_text("document", 400))]}))


def with_pictures(count, words="Compare these."):
    return user([{"type": "text", "text": words}, *(picture(number)[0] for number in range(count))])


def pictures_in(prompt):
    parts = (part for message in prompt if isinstance(message["content"], list) for part in message["content"])
    return [part for part in parts if part["type"] == "image_url"]


@pytest.mark.parametrize("flavour", ["llama", "vllm"])
@pytest.mark.parametrize(("tokens", "limit"), [(8000, 20), (7600, 4096), (7600, None)])
def test_a_document_that_leaves_room_for_a_reply_goes_whole(harness, model, flavour, tokens, limit):
    model.stop()
    model.flavour = flavour
    model.start()
    asked = [user(f"Which shard failed?\n{document(model, tokens)}")]
    for _ in ("first", "retry"):
        outcome = harness.ask(asked, tools=None, max_tokens=limit)
        assert outcome.ok
        assert outcome.prompt == asked
    assert not model.overflows


@pytest.mark.model(flavour="plain")
@pytest.mark.proxy("--window", 8192)
def test_a_server_that_cannot_count_is_given_the_benefit_of_the_doubt(harness, model):
    asked = [user(document(model, 6800))]
    assert harness.ask(asked, tools=None).prompt == asked


def test_a_document_stays_for_the_questions_that_follow(harness, model):
    history = [user(document(model, 6900)), says("Read."), user("Which shard?"), says("Seven."), user("And when?")]
    assert [one.prompt for one in harness.play(history, tools=None)] == [history[:1], history[:3], history]


def test_examples_that_fit_go_whole(harness, model):
    history = [one for n in range(10) for one in (user(f"{n} {document(model, 740)}"), says("No."))] + [user("And?")]
    assert harness.ask(history, tools=None).prompt == history


def test_earlier_steps_make_way_for_a_paste_and_the_paste_for_later_steps(harness, model):
    paste = user(document(model, 6100))
    history = [SYSTEM, user("Check the parts."), *steps(4), says("Checked."), paste]
    assert harness.play(history)[-1].prompt[-1]["content"].startswith(paste["content"])
    later = harness.play([*history, *steps(3, start=4)], start=len(history) + 1)
    assert later[-1].seen.body["max_tokens"] > 1500
    assert not model.overflows


@pytest.mark.parametrize(
    "history",
    [
        [user(f"{log_text(1, 900)}\n{FACT}\n{log_text(2, 900)}\n{QUESTION}")],
        [user(f"{QUESTION}\n{log_text(1, 900)}\n{FACT}\n{log_text(2, 900)}")],
        [user(f"{log_text(1, 900)} {FACT} {log_text(2, 900)} {QUESTION}".replace("\n", " "))],
        [user(f"{log_text(1, 900)}\n{FACT}\n{log_text(2, 900)}"), user(QUESTION)],
        [user(f"<context>\n{log_text(1, 900)}\n{FACT}\n{log_text(2, 900)}\n</context>\nNenne die Garantie.")],
    ],
    ids=["after", "before", "one-line", "apart", "no-question-mark"],
)
@pytest.mark.model(strict=False)
def test_a_document_that_is_too_large_brings_the_passages_that_match(harness, model, history):
    assert FACT in harness.ask(history, tools=None).prompt_text
    assert not model.overflows


def test_a_server_that_restarts_with_a_larger_window_is_noticed_before_anything_is_deferred(harness, model):
    harness.ask([user("Hello.")])
    model.window = 65_536
    asked = [user(log_text(0, 900))]
    assert harness.ask(asked).prompt == asked


def test_pictures_that_fit_are_all_shown_and_their_cost_is_learnt(harness, model):
    history = [SYSTEM, with_pictures(9), *steps(1, lines=20)]
    first, second = harness.play(history)
    assert (first.prompt, second.prompt) == (history[:2], history)
    assert not model.overflows


def test_of_too_many_pictures_as_many_as_fit_are_shown_and_the_rest_are_named(harness, model, store):
    outcome = harness.ask([SYSTEM, with_pictures(20)])
    shown = len(pictures_in(outcome.prompt))
    assert outcome.ok
    assert 9 <= shown < 20
    assert outcome.prompt_text.count("is not shown") == len(stored_images(store)) == 20 - shown
    assert len(model.overflows) == 1


@pytest.mark.parametrize(
    "complaint",
    [
        "At most 2 image(s) may be provided in one prompt.",
        "Image count 3 exceeds limit 2 per request.",
        "You set image=2 (or defaulted to 1) in `--limit-mm-per-prompt`, but passed 3 image items in the same prompt.",
    ],
)
def test_when_the_server_limits_pictures_the_older_ones_leave(harness, model, store, monkeypatch, complaint):
    generate = model.generate

    async def limited(visit, body):
        if len(pictures_in(body["messages"])) > 2:
            raise RefusalError(400, "BadRequestError", complaint)
        return await generate(visit, body)

    monkeypatch.setattr(model, "generate", limited)
    shots = [picture(number) for number in range(6)]
    taken = [one for n, (part, _) in enumerate(shots) for one in (step(n)[0], result(f"call{n}", [part]))]
    last = harness.play([SYSTEM, user("Watch the screen."), *taken])[-1]
    assert pictures_in(last.prompt) == [part for part, _ in shots[-2:]]
    assert set(stored_images(store)) == {data for _, data in shots[:-2]}
    assert sum(visit.status == 400 for visit in model.generations) == 1


@pytest.mark.parametrize("complaint", ["At most 0 image(s) may be provided.", "Image exceeds the limit of 1 MB."])
def test_another_complaint_about_pictures_is_passed_on(harness, complaint):
    outcome = harness.ask([with_pictures(2)], fails(400, complaint))
    assert (outcome.status, outcome.error["message"], len(outcome.rounds)) == (400, complaint, 1)
