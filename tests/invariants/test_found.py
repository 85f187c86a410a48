"""Faults that only long runs came upon, each in its shortest form."""

import re

from tests.invariants.checks import ARTIFACT
from tests.server.story import START, toc_of
from tests.support.changing import blanking_old_results, keeping_the_last, stamping_the_newest
from tests.support.chat import SYSTEM, log_text, recalls, result, says, step, steps, user


def test_a_blank_is_matched_by_what_follows_it_and_not_by_the_request_before(harness):
    blank = [step(0)[0], result("call0", "[Old tool result content cleared]")]
    branches = {"red": step(1, "ok"), "blue": step(2, "ok")}
    for colour, rest in branches.items():
        harness.ask([*START, *step(0, f"The wire is {colour}."), *rest])
    for colour, rest in branches.items():
        assert f"The wire is {colour}." in harness.ask([*START, *blank, *rest, *step(3, "ok")]).prompt_text


def test_a_note_that_was_written_for_a_larger_window_does_not_block_the_conversation(harness, model):
    history = [*START, says("cat log"), user(f"Observation: {log_text(1, 300)}"), says("::recall m3"), user("Go on.")]
    assert harness.ask(history, tools=None).seen.prompt_tokens > 1500
    model.window = 1024
    assert "Stored as" in harness.ask(history, tools=None).prompt_text
    assert harness.ask(history, tools=None).ok


def test_a_recall_line_can_open_a_chapter_that_its_own_request_makes(harness):
    work = [one for part in range(20) for one in (says("cat log"), user(f"Observation: {log_text(part)}"))]
    outcome = harness.ask([*START, *work, says("::recall c1 1-3\n::recall"), user("Go on.")], tools=None)
    assert outcome.ok and "[c1, lines 1-3" in outcome.prompt_text and "[Answer to `::recall`" in outcome.prompt_text


def test_excerpts_do_not_go_on_repeating_what_the_client_has_taken_off_the_request(harness):
    history = [*START[1:], *step(0, "The quokka ledger is sealed."), *steps(40, start=1), says()]
    history.append(user("Is the quokka ledger sealed?"))
    asked = harness.ask([SYSTEM, *stamping_the_newest(history)]).prompt[-1]["content"]
    decoration = asked[asked.index("<open-tabs>") :].partition("\n")[0]
    assert asked.count(decoration) == 2
    later = harness.ask([SYSTEM, *stamping_the_newest([*history, *step(50, "ok")])])
    assert decoration not in later.prompt_text


def test_a_recall_does_not_keep_the_words_that_a_person_edited_out_of_their_request(harness):
    opening = [*START, says("Done."), user("And the import."), says("Done too.")]
    reply = harness.ask(
        [*opening, user(f"Use the code okapi-7741.\n{log_text(1, 30)}")], recalls("r1", ref="m5"), step(0)[0]
    )
    assert "okapi-7741" in reply.prompt[-1]["content"]
    edited = harness.ask([*opening, user("See to the table."), reply.message, step(0, "ok")[1]])
    assert edited.ok and "okapi-7741" not in edited.prompt_text


def test_the_status_does_not_keep_what_the_client_has_taken_off_the_newest_result(harness):
    history = [*START[1:], *steps(14), *step(14, "ok")]
    decoration = f"<open-tabs>tab{len(history)}.py"
    assert decoration in toc_of(harness.ask([SYSTEM, *stamping_the_newest(history)]))
    assert decoration not in harness.ask([SYSTEM, *stamping_the_newest([*history, *step(15, "ok")])]).prompt_text


def test_blanks_are_not_filled_from_an_abandoned_branch_when_a_later_message_is_edited(harness):
    def opening(colour):
        return [*START, *step(0, f"The wire is {colour}. " * 30), *step(1, log_text(1))]

    harness.ask(opening("red"))
    later = steps(4, start=2, lines=1)
    harness.ask([*opening("blue"), says("Done."), user("Now the import."), *later])
    edited = blanking_old_results([*opening("blue"), says("Done."), user("No, the export again."), *later])
    assert "The wire is red." not in harness.ask(edited).prompt_text


def test_an_edited_first_request_is_not_taken_for_output_that_a_window_has_cut(harness):
    work = [
        one
        for part in range(6)
        for one in (says(f"```bash\ncat {part}\n```"), user(f"Observation: {log_text(part, 9)}"))
    ]
    windowed = keeping_the_last(3)
    for end in range(2, 11, 2):
        harness.ask([SYSTEM, *windowed([user("Use the code okapi-7741."), *work[:end]])], tools=None)
    edited = harness.ask([SYSTEM, *windowed([user("See to the table."), *work])], tools=None)
    assert "See to the table." in edited.prompt_text and "okapi-7741" not in edited.prompt_text


def test_the_artifact_of_a_request_that_was_since_shortened_no_longer_opens(harness):
    opening, later = [*START, says("Done.")], steps(5, lines=1)
    shown = harness.ask([*opening, user(f"Use the code okapi-7741.\n{log_text(1, 900)}")]).prompt_text
    (artifact,) = re.findall(ARTIFACT, shown)
    pasted = [*opening, user(f"Use the code okapi-7741.\n{log_text(1, 900)}"), *later]
    assert "okapi-7741" in harness.recall(pasted, ref=artifact, lines="1-2")
    edited = [*opening, user("See to the table."), *later, *step(9, "ok")]
    assert "okapi-7741" not in harness.recall(edited, ref=artifact, lines="1-2")
