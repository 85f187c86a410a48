import hashlib
import json
import re
from pathlib import Path

import pytest

from tests.features.steering.talk import Talk
from tests.support.chat import SYSTEM, Harness, log_text, says, step, text_of, user


@pytest.fixture
def talk(talk):
    talk.work("Fix the parser.", answer="The flag is --strict-quotes.")
    talk.work("Now the lexer.")
    return talk


def chapter_files(proxy, talk):
    return sorted(proxy.store.glob(f"chapters/{talk.id}/*"))


def test_segment_proposes_chapters_with_each_results_real_size(harness, proxy):
    talk = Talk(harness)
    talk.history += [user("Read the log."), *step(1, log_text(1, 3000)), says()]
    harness.play(talk.history)
    proposal = talk.command("segment")
    assert "c1 m1-m4 · Read the log. · ran ./check --part 1" in proposal
    assert int(re.search(r"m3 ([\d,]+)", proposal)[1].replace(",", "")) > 20_000
    assert not chapter_files(proxy, talk)


def test_continue_gives_a_receipt_and_starts_from_the_note(talk):
    receipt = talk.command('continue The lexer\'s done; the "docs" are next.')
    path, sha = re.search(r"(\S+\.md)  sha256 (\w+)", receipt).groups()
    assert hashlib.sha256(Path(path).read_bytes()).hexdigest() == sha
    assert re.search(r"[\d,]+ tokens before, [\d,]+ after", receipt)
    after = talk.say("Go on.")
    assert 'Handoff note:\nThe lexer\'s done; the "docs" are next.' in text_of(after.prompt[1])
    assert "c1 m1-m12" in text_of(after.prompt[1]) and text_of(after.prompt[-1]) == "Go on."
    assert not talk.say("And on.").seen.broke_prefix


def test_a_retry_gets_the_same_receipt_and_a_rewind_undoes_it(talk, harness, proxy):
    before = list(talk.history)
    assert talk.command("continue") == harness.ask(talk.history[:-1]).text
    assert len(chapter_files(proxy, talk)) == 1
    assert "Conversation TOC" in talk.say("Go on.").prompt_text
    assert harness.ask([*before, user("Go on.")]).prompt == [*before, user("Go on.")]


def test_a_second_continue_leaves_the_first_ones_chapters_as_they_are(talk, proxy):
    assert proxy.cli("steer", talk.id, "continue", "chapter=m1-m6 Parser", "chapter=rest", "Docs.").returncode == 0
    assert "m1-m12 is archived already" in proxy.cli("steer", talk.id, "continue").stderr
    seen = talk.say("Go on.").prompt_text
    assert "c1 m1-m6 · Parser" in seen and "c2 m7-m12" in seen and "Handoff note:\nDocs." in seen


def test_ranges_labels_and_inline_results_can_be_chosen(talk, proxy):
    talk.history += [user("Read the log."), *step(99, log := log_text(99, 150)), says()]
    talk.harness.play(talk.history, start=13)
    talk.command('continue chapter="m1-m6 The parser | Quotes are strict now" chapter=m7-m16 inline=m15')
    assert "c1 m1-m6 · The parser · Quotes are strict now\nc2 m7-m16" in talk.say("Go on.").prompt_text
    assert log in chapter_files(proxy, talk)[1].read_text()
    assert log in [file.read_text() for file in proxy.store.glob("artifacts/*/*")]
    assert proxy.cli("verify").returncode == 0


@pytest.mark.parametrize(
    "arguments",
    [
        'chapter="c1 m1-m12 · Parser · a | b" note="Docs next."',
        "note=Docs chapter='m1 - m12: Parser | a | b' next.",
        'chapter="\r\nM1–12\tParser|a \\| b\r\n\r\n" "Docs next."',
    ],
)
def test_a_plan_is_read_as_people_write_it(talk, arguments):
    talk.command(f"continue {arguments}")
    toc = text_of(talk.say("Go on.").prompt[1])
    assert "c1 m1-m12 · Parser · a | b\n" in toc and toc.endswith("Handoff note:\nDocs next.")


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        ("chapter=m1-m7 chapter=m6-m12", "overlap: m6-m7"),
        ("chapter=m1-m6 chapter=m10-m12", "gap: m7-m9"),
        ("chapter=m1-m6", "gap: m7-m12"),
        ("chapter=m1-m4 chapter=m5-m12", "inside the step m4-m5"),
        ("chapter=m9-m3", "m9-m3 is reversed"),
        ("chapter=m1-m13", "ends at m12"),
        ("inline=m2", "these are none: m2"),
        (f'chapter="m1-m12 {"x" * 121}"', "121 characters, and may have 120"),
        ("chapter=parser", "is not a chapter"),
        ("chapters=m1-m6 chapters=m7-m12", "did not expect 'chapters=m1-m6'"),
        ("Docs are next. --inline m3", "did not expect '--inline'"),
        ("word " * 3000, "tokens, and this window leaves"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_proposal_is_refused_with_numbers(talk, proxy, arguments, refusal):
    assert refusal in talk.command(f"continue {arguments}")
    assert "Conversation TOC" not in talk.say("Go on.").prompt_text
    assert not chapter_files(proxy, talk)


@pytest.mark.parametrize("way", ["command line", "http"])
def test_the_owner_continues_from_outside_the_chat(talk, proxy, harness, way):
    name = talk.id
    if way == "http":
        receipt = harness.client.post(
            f"/chapters/steer/{name}/continue", json={"note": "Docs next."}, headers=proxy.as_owner
        ).json()
    else:
        receipt = json.loads(proxy.cli("steer", name[:5], "continue", "Docs", "next.", "--json").stdout)
    assert receipt["after"] < receipt["before"]
    assert "Handoff note:\nDocs next." in talk.say("Go on.").prompt_text


def test_a_new_conversation_resumes_an_old_one(talk, harness, proxy, model):
    old, new = talk.id, Talk(harness)
    assert f"Resuming {old}" in new.command(f"resume {old}")
    first = new.say("Where were we?")
    assert [message["role"] for message in first.prompt] == ["system", "user"]
    assert "m1: Fix the parser." in first.prompt_text and "c1 m1-" in first.prompt_text
    new.command("continue")
    assert f"goes on from conversation {old}" in new.say("Go on.").prompt_text
    with Harness(proxy.url, model, api_key="another") as stranger:
        assert "no other conversation" in Talk(stranger).command(f"resume {old}")


SUMMARY = "The parser now rejects stray quotes, behind a flag.\nThe lexer was split in two.\n" + "Tests pass. " * 9


@pytest.mark.parametrize("flattened", [False, True])
def test_a_harness_that_compacts_on_its_own_is_told_where_the_rest_is(talk, harness, flattened):
    old = talk.id
    ask = "Summarize the conversation so far."
    flat = [SYSTEM, user("\n".join(map(text_of, talk.history)) + f"\n{ask}")]
    harness.ask(flat if flattened else [*talk.history, user(ask)], says(SUMMARY))
    compacted = [SYSTEM, user(f"Earlier:\n<summary>\n{SUMMARY}\n</summary>"), *talk.history[10:13], user("Go on.")]
    assert f"archived word for word as conversation {old}" in harness.ask(compacted).prompt_text
    assert (
        old not in harness.ask([SYSTEM, user("The parser now rejects stray quotes, behind a flag. " * 4)]).prompt_text
    )
