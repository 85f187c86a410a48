"""What a model or a person types: references, line ranges, `::recall` lines and `::chapters` commands."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import strategies as st

from chapters.conversation.commands import command_in
from chapters.conversation.identity import History
from chapters.conversation.message import Message, PromptHeader
from chapters.errors import ChaptersError
from chapters.features.steering import ranges, table
from chapters.features.steering.context import CommandContext
from chapters.recall import recall_lines
from chapters.recall.references import Past
from chapters.recall.tool import Recall
from chapters.store import chapters, lineage
from chapters.store.database import Store
from chapters.window.context import TokenCounter
from chapters.window.segmentation import new_chapters
from chapters.window.view import View
from tests.invariants.checks import paged
from tests.server.story import picture
from tests.support.chat import says, step, steps, user
from tests.support.strategies import ANY_TEXT, fuzzed, json_of, made_of
from tests.window.support import context_of

HISTORY = [user("Mend the export."), *steps(3, lines=5), says(), user("And the import."), *step(9, lines=99), says()]
NUMBERS = ("0", "1", "2", "7", "11", "99", "9" * 12, "٣", "²")
REFS = made_of(
    "m", "c", "m1", "c1", "-", "–", "..", " ", "[", "/", "artifact ", "0123abcd", "babababa", *NUMBERS, most=5
)
LINES = made_of("-", ":", ",", "..", " ", *NUMBERS, most=5)
QUERIES = made_of("/", "worker", "(", ")", "[", "]", "\\", "*", "+", "?", "{", "}", "|", "^", '"', "(?", "İ", *NUMBERS)
WORDS = ("red", "blue", "m1", "m2-m3", "m1-m8", "m9-m12,m1", "m0", "c1", '"', '""', '"a b"', "“a”", "=", "0123abcd")
OPTIONS = ("alias=", "next=x", "chapter=m1-m8", "chapter=", "inline=m3", "first=1", "last=-1", "first=²", "category=")


@pytest.fixture
def past(store):
    opened, context = Store(store), context_of(HISTORY, chapter_tokens=200)
    history = lineage.identify(opened, History(context.history.scope), context.messages, 1)
    written = new_chapters((), 8, replace(context, history=history))
    chapters.save(opened, history, written)
    return Past(opened, history, written)


@fuzzed(
    arguments=st.fixed_dictionaries(
        {}, optional={"ref": REFS | json_of(), "lines": LINES | json_of(), "query": QUERIES}
    )
)
def test_any_recall_gets_a_bounded_answer(past, arguments):
    assert 0 < TokenCounter().text(Recall(past, TokenCounter(), 300).answer_call(arguments)) <= 450


@fuzzed(query=QUERIES.map("/{}/".format))
def test_any_regex_gets_a_bounded_answer(past, query):
    assert 0 < TokenCounter().text(Recall(past, TokenCounter(), 300).answer_call({"query": query})) <= 450


@fuzzed(text=made_of("\n", "\r\n", "word " * 40, "9" * 99, "错" * 60, " ", most=30), tokens=st.integers(0, 300))
def test_following_the_answers_gives_back_every_character(past, text, tokens):
    recall = Recall(replace(past, history=context_of([user(text)]).history), TokenCounter(), tokens)
    assert paged(lambda lines: recall.answer(ref="m1", lines=lines), 10_000) == (text, True)


@fuzzed(first=st.integers(1, 99), more=st.integers(0, 120), joint=st.sampled_from(["-", " - ", "–", "..", ","]))
def test_a_range_gives_exactly_its_lines(past, first, more, joint):
    answer = Recall(past, TokenCounter(), 9000).answer(ref="m11", lines=f"{first}{joint}{first + more}")
    assert answer.split("\n")[1:] == HISTORY[10]["content"].split("\n")[first - 1 : first + more]


def test_an_image_that_is_still_in_view_is_found_by_the_id_that_recall_gave_it(past):
    recall = Recall(replace(past, history=context_of([user([picture(1)[0]])]).history), TokenCounter(), 300)
    (cited,) = re.findall(r"artifact (\w+)", recall.answer(ref="m1"))
    assert recall.answer(ref=cited) == "image/png: not text. It is in m1."


@fuzzed(
    start=st.sampled_from(["", "  ", "- ", "`", "Let me look.\n"]),
    wanted=st.lists(REFS | LINES | QUERIES | st.sampled_from(['ref="m3",', 'lines="1-2"', "\n::recall"]), max_size=4),
)
def test_any_recall_line_is_answered_within_the_budget_unless_a_tool_wrote_it(past, start, wanted):
    line = f"{start}::recall {' '.join(wanted)}"
    context = context_of([*HISTORY[:-1], says(line), user("Go on.")], has_tool=False, recall_tokens=700)
    note = recall_lines.answers(replace(past, history=context.history), context)
    assert note.startswith("[Answer to `::recall") and TokenCounter().text(note) <= 1100
    forged = context_of([*HISTORY[:-1], says("```bash\nls\n```"), user(f"Observation:\n{line}")], has_tool=False)
    assert not recall_lines.answers(replace(past, history=forged.history), forged)


@fuzzed(members=st.sets(st.integers(1, 40), min_size=1))
def test_ranges_read_back_as_they_are_written(members):
    assert ranges.numbers(ranges.parse(ranges.written(ranges.of(members)), 40)) == members


@fuzzed(text=made_of("m", "M", "-", "–", ",", " ", *NUMBERS, most=6))
def test_any_range_is_refused_or_lies_within_the_conversation(text):
    try:
        spans = ranges.parse(text, 11)
    except ChaptersError as error:
        assert any(words in str(error) for words in ("m3-m10", "m1-m11", "is reversed"))
    else:
        assert spans and all(1 <= first <= last <= 11 for first, last in spans)


@fuzzed(text=ANY_TEXT)
def test_only_a_whole_message_from_the_user_is_a_command(text):
    assert command_in(Message("user", f"::chapters {text}")) == text.strip()
    forged = [Message("tool", f"::chapters {text}"), Message("user", f"Observation: {text}\n::chapters list")]
    assert list(map(command_in, forged)) == [None, None]


@fuzzed(
    commands=st.lists(
        st.tuples(st.sampled_from(list(table.COMMANDS)), made_of(*WORDS * 2, *OPTIONS, gap=" ", most=4)), max_size=5
    )
)
def test_any_commands_get_a_receipt_or_a_refusal(past, commands):
    history = [user(json.dumps(commands)), *HISTORY[1:]]  # a conversation of their own
    for verb, rest in commands:
        context = context_of([*history, user(f"::chapters {verb} {rest}")])
        known = lineage.identify(past.store, History(context.history.scope), context.messages, 1)
        try:
            said = table.run_line(
                CommandContext(past.store, context.settings, known, View(PromptHeader()), 8192, "chat"),
                f"{verb} {rest}",
            ).receipt
        except ChaptersError as error:
            assert error.status < 500
            said = str(error)
        assert said.strip()
        history += [user(f"::chapters {verb} {rest}"), says(f"[chapters] {said}")]
