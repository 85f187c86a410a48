"""Where chapters end, and what they are called."""

import pytest
from hypothesis import strategies as st

from chapters.window.segmentation import describe, new_chapters, ranges
from tests.support.chat import call, log_text, result, says, step, steps, user
from tests.support.strategies import fuzzed
from tests.window.carried import did
from tests.window.support import context_of

TASK = user("Mend the export.")


def writes(name, path):
    return [says(None, call(name, "write", path=path, content=log_text(name, 10))), result(name, "Written.")]


def parallel(name):
    return [says(None, *(call(name + n, "bash") for n in "ab")), *(result(name + n, log_text(n, 20)) for n in "ab")]


def split(history, tokens):
    return ranges(1, len(history), context_of(history, chapter_tokens=tokens))


PIECES = {"step": step(1, lines=9), "calls": parallel("p"), "turn": [says(), TASK], "edit": writes("w", "a.py")}


@fuzzed(kinds=st.lists(st.sampled_from(list(PIECES)), max_size=25), tokens=st.integers(100, 3000), data=st.data())
def test_chapters_cover_each_message_once_split_no_step_and_never_change(kinds, tokens, data):
    history = [TASK, *(message for kind in kinds for message in PIECES[kind])]
    context = context_of(history, chapter_tokens=tokens)
    cut = data.draw(st.sampled_from([at for at, one in enumerate(history) if one["role"] == "assistant"] or [0]))
    earlier = new_chapters((), cut, context)
    chapters = new_chapters(earlier, len(history), context)
    assert chapters[: len(earlier)] == earlier
    assert [n for one in chapters for n in range(one.first, one.last + 1)] == list(range(1, len(history) + 1))
    assert [one.number for one in chapters] == list(range(1, len(chapters) + 1))
    assert all(history[one.first - 1]["role"] != "tool" for one in chapters)


def test_even_work_splits_near_the_target():
    context = context_of([TASK, *steps(40, lines=10)], chapter_tokens=2000)
    *full, _ = new_chapters((), 81, context)
    assert len(full) >= 3 and all(1700 < chapter.tokens <= 2200 for chapter in full)


def test_a_new_request_starts_a_chapter_unless_the_last_has_barely_begun():
    first, second = [TASK, *steps(5, lines=10), says()], [user("Now the import."), *steps(3, lines=10)]
    assert split(first + second, 2400) == [(1, 12), (13, 19)]
    assert split(first + second, 8000) == [(1, 19)]


def test_taking_up_other_files_starts_a_chapter():
    def history(last):
        return [TASK, *(one for at, path in enumerate("aaaaa" + last * 3) for one in writes(str(at), f"{path}.py"))]

    assert split(history("b"), 2600) == [(1, 11), (12, 17)]
    assert split(history("a"), 2600) == [(1, 17)]


def test_a_scrap_at_the_end_joins_the_chapter_before():
    assert split([TASK, *steps(5, lines=10), says(), user("Thanks."), says()], 2400) == [(1, 14)]


def test_a_result_that_is_filed_as_an_artifact_does_not_fill_a_chapter():
    assert split([TASK, *steps(6, lines=500)], 1000) == [(1, 13)]


def test_labels_come_from_what_happened():
    source = [says(None, call("r", "read", path="lib/log.py")), result("r", "x = 1\n" * 60 + "ValueError: quoted\n")]
    history = [user("Yes."), says(), TASK, *source, *writes("w", "lib/export.py"), *step(1, "ok\nKeyError: 'rows'")]
    chapter = describe(None, 1, len(history), context_of(history))
    assert (chapter.title, chapter.changed, chapter.read) == ("Mend the export.", ("lib/export.py",), ("lib/log.py",))
    assert (chapter.commands, chapter.errors) == (("./check --part 1",), ("KeyError: 'rows'",))


@pytest.mark.parametrize(
    ("work", "title"),
    [
        (did("bash", "ok", "Good. Now let me run the tests.", command="cd /src && make test"), "Ran make test"),
        (did("write", "Wrote it.", path="/src/rows.py", content="x"), "Changed rows.py"),
        ([*did("read", "x", path="a.py"), *did("write", "Error: read-only", path="b.py", content="x")], "Read a.py"),
        (did("bash", "[main 1a2b3c4] Keep late rows", command="git commit"), "Keep late rows"),
        ([user("continue"), *did("read", "x", path="a.py")], "Read a.py"),
        ([*did("read", "x", path="a.py"), says(), user("Now rename the ledger column.")], "Read a.py"),
        ([user("Rename the ledger column."), *did("read", "x", path="a.py")], "Rename the ledger column."),
    ],
)
def test_a_chapter_is_named_by_the_request_that_began_it_or_else_by_what_was_done(work, title):
    assert describe(None, 2, len(work) + 1, context_of([TASK, *work])).title == title


def test_branches_share_the_chapters_before_their_fork_and_no_others():
    shared = [TASK, *steps(5, lines=10), says()]
    one, other = (
        new_chapters((), 19, context_of([*shared, user(words), *steps(3, lines=10)], chapter_tokens=2400))
        for words in ("Go left.", "Go right.")
    )
    assert one[0].id == other[0].id and one[1].id != other[1].id
