"""What leaves the view is written down word for word, once, in files that a person can read."""

import re
import sys

import pytest

from tests.server.story import NEEDLE, START, TASK, long_history, toc_of
from tests.support.chat import SYSTEM, call, log_text, result, says, step, steps, user
from tests.support.store import artifact_files, assert_citations_hold, chapter_files, sha256
from tests.window.carried import busywork


def test_chapters_cover_every_archived_message_once_and_are_never_rewritten(harness, store):
    history = long_history(50)
    harness.play(history[:50])
    early = chapter_files(store)
    last = harness.play(history, start=50)[-1]
    chapters = chapter_files(store)

    assert early
    assert chapters[: len(early)] == early
    covered = [number for chapter in chapters for number in chapter.numbers]
    assert covered == list(range(1, len(covered) + 1))
    assert len(covered) + len(last.prompt[2:]) >= len(history[1:])
    for position, chapter in enumerate(chapters, 1):
        front = chapter.front
        assert (front["chapter"], front["sha256"]) == (f"c{position}", sha256(chapter.body))
        assert (front["conversation"], front["parent"]) == (front["root"], None)
        assert front["tokens"] and front["title"] and isinstance(front["topics"], list)
        assert re.findall(r"^## m(\d+)", chapter.body, re.M) == list(map(str, chapter.numbers))
        assert history[chapter.numbers.start]["role"] != "tool", "a step was split"
        for text in (history[number]["content"] for number in chapter.numbers):
            assert text in chapter.body or sha256(text) in chapter.body
    assert_citations_hold(store)


def test_calls_are_inline_and_large_results_are_cited_by_path(harness, store):
    large = log_text("large", 2000)
    harness.ask([*START, *step(0, large), *step(1, "All 3 passed."), *steps(20, start=2)])
    chapter = chapter_files(store)[0]
    assert "./check --part 0" in chapter.body
    assert "All 3 passed." in chapter.body
    link = re.search(r"\]\((\S+)\)", chapter.body)[1]
    assert (chapter.path.parent / link).read_bytes() == large.encode()


@pytest.mark.parametrize(
    "task", ["修复导出时丢失行的问题", 'a: "b" --- [c]\n---\n# d \0 \ud83d'], ids=["Chinese", "odd"]
)
def test_a_title_is_the_request_in_any_language(harness, store, task):
    assert harness.ask([SYSTEM, user(task), *steps(20)]).ok
    assert chapter_files(store)[0].front["title"].startswith(task[:11])


def test_the_toc_says_what_happened(harness):
    edit = [says(None, call("w", "write", path="src/export.py", content="x = 1")), result("w", "Written.")]
    toc = toc_of(harness.ask([*START, *step(0, "KeyError: 'city'"), *edit, *busywork(40)]))
    assert TASK in next(line for line in toc.split("\n") if line.startswith("c1 m1-"))
    assert "Files that you changed: src/export.py" in toc
    assert "`./check --part 0` (m3, before later edits): KeyError: 'city'" in toc


@pytest.mark.parametrize("damage", [lambda path: path.write_text("A forgery."), lambda path: path.unlink()])
def test_a_damaged_file_is_flagged_and_never_served(harness, store, damage):
    large = log_text("large", 2000, NEEDLE)
    history = [*START, *step(0, large), *steps(20, start=1)]
    harness.ask(history)
    assert "damaged" not in harness.recall(history, ref="c1")
    for path in (chapter_files(store)[0].path, *artifact_files(store)):
        damage(path)
    for ref in ("c1", sha256(large)[:12]):
        answer = harness.recall(history, ref=ref)
        assert "damaged" in answer
        assert "forgery" not in answer


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_the_store_is_its_owners_alone(harness, store):
    harness.ask([*long_history(), *step(99, log_text(0, 2000))])
    assert chapter_files(store) and artifact_files(store)
    assert [path for path in (store, *store.rglob("*")) if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("folder", ["artifacts", "chapters"])
def test_nothing_is_cited_that_could_not_be_written(harness, store, folder):
    history = [*long_history(), *step(99, log_text(0, 2000))]
    (store / folder).write_text("A file where the folder should be.")
    outcome = harness.ask(history)
    assert (outcome.status, outcome.rounds) == (507, [])
    assert str(store) in outcome.error["message"]
    (store / folder).unlink()
    assert harness.ask(history).ok
    assert_citations_hold(store)
