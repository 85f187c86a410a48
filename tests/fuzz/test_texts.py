"""Text from tools: outlining it, tidying it, stubbing it and redacting it."""

import json
import re

from hypothesis import strategies as st

from chapters.redaction import redact, redact_json
from chapters.window import terminal, tidy
from chapters.window.outline import landmarks
from chapters.window.stubs import deferred
from tests.support.chat import step, user
from tests.support.strategies import ANY_TEXT, fuzzed, json_of, made_of
from tests.window.support import context_of

SOURCE = made_of(
    "\n", "\n", "# ", "## Use", "def f():", "class A", "int f(x) {", "  ", "12\t", "3→", "{", "\r", most=30
)
LINE = ANY_TEXT.map(lambda text: text.replace("\n", ""))
PASSAGES = st.lists(st.integers(0, 5), max_size=8).map(
    lambda parts: [f"line {line} of part {part} " * 4 for part in parts for line in range(part + 2)]
)
SETTINGS = made_of(
    *("password", "API_KEY", "token", "=", ": ", '"', "'", "\\", "\\n", "\n", " ", "://", "me:", "@host", "Bearer "),
    *("hunter22", "a1B2" * 12, "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "--secret ", "{", "}"),
    most=20,
)
SECRETS = st.sampled_from(["sk-", "ghp_", "hf_", "AKIA", "xoxb-", "glpat-"]).map(lambda start: start + "Q7ZX" * 9)


@fuzzed(text=SOURCE)
def test_an_outline_quotes_the_lines_that_it_numbers(text):
    for mark in landmarks(f"x\n{text}"):
        assert mark.label in f"x\n{text}".split("\n")[mark.line - 1]


@fuzzed(value=st.dictionaries(ANY_TEXT, json_of(), max_size=5))
def test_an_outline_of_json_names_its_members(value):
    marks = [mark.label for mark in landmarks(json.dumps(value))]
    assert marks[0] == f"$: object, {len(value)} keys"
    assert all(any(mark.startswith(f"$.{name[:40]}: ") for mark in marks) for name in value)


@fuzzed(rows=st.lists(st.lists(st.text("ab 01,;\t./", min_size=1), min_size=1, max_size=6), max_size=5))
def test_text_between_carriage_returns_stays_unless_it_shows_progress(rows):
    text = "\n".join("\r".join(f"x,{part}".replace(", ", ",") + ",x" for part in row) for row in rows)
    assert terminal.without_terminal_noise(text) == text


@fuzzed(lines=st.lists(LINE, min_size=5, max_size=30), first=st.integers(0, 999), mark=st.sampled_from("\t→"))
def test_numbers_come_off_a_listing_and_its_lines_stay_as_they_were(lines, first, mark):
    listing = [f"{number:6}{mark}{line}" for number, line in enumerate(lines, first)]
    assert tidy.unnumbered("\n".join(listing)) == "\n".join(lines)
    expected = [listing[at] if at == 0 or (first + at) % 10 == 0 else line for at, line in enumerate(lines)]
    thinned = tidy.with_fewer_numbers("\n".join(listing)).split("\n")
    assert thinned[:-1] == expected or (thinned == listing and any(map(tidy.starts_numbered, lines)))


@fuzzed(lines=PASSAGES, seen=PASSAGES)
def test_a_passage_that_is_left_out_is_in_the_text_that_it_points_to(lines, seen):
    at = 0
    for line in tidy.without_repeats("\n".join(lines), [("m1", "\n".join(seen))], tidy.as_they_are).splitlines():
        if gap := re.fullmatch(r"\[(\d+) lines here are the same as in m1\]", line):
            assert "\n".join(lines[at - 1 : at + int(gap[1]) + 1]) in "\n".join(seen)
        else:
            assert line == lines[at]
        at += int(gap[1]) if gap else 1
    assert at == len(lines)


@fuzzed(
    text=SOURCE | made_of("ERROR ", "9" * 300, "错", "\n", '["a"]'),
    times=st.integers(1, 300),
    tokens=st.integers(70, 600),
)
def test_a_stub_keeps_near_its_size_and_stores_what_it_cuts(text, times, tokens):
    context = context_of([user("Go."), *step(1, text * times)])
    entry = deferred(3, context.messages[2], tokens, context)
    assert context.counter.text(entry.shown.text) <= tokens * 1.1 + 20
    assert (entry.artifacts[0].content if entry.artifacts else entry.shown.text) == context.messages[2].text


@fuzzed(text=SETTINGS)
def test_redacting_keeps_line_numbers_and_is_done_in_one_go(text):
    clean = redact(text)
    assert clean.count("\n") == text.count("\n")
    assert redact(clean) == clean


@fuzzed(before=SETTINGS, secret=SECRETS, after=SETTINGS, gap=st.sampled_from(" \n\"'=("), depth=st.integers(0, 3))
def test_a_key_is_removed_whatever_surrounds_it_and_however_deeply_it_is_encoded(before, secret, after, gap, depth):
    value = f"{before}{gap}{secret}{gap}{after}"
    for _ in range(depth):
        value = json.dumps({"text": value})
    clean = redact_json(value)
    assert "Q7ZX" not in clean
    for _ in range(depth):
        clean = json.loads(clean)["text"]
