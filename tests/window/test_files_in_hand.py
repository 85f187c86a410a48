"""The passages of files that a continuation carries over must be as the files now stand."""

from dataclasses import replace

import pytest

from chapters.window import wording
from chapters.window.carry.files import files_in_hand
from chapters.window.carry.work import Work
from chapters.window.context import Brief
from chapters.window.tidy import with_fewer_numbers
from tests.support.chat import call, result, says, steps, user
from tests.window.support import context_of

SOURCE = "\n".join(f"limit_of_queue_{number} = compute_limit({number})" for number in range(8))
STALE = f"{wording.STALE} src/limits.py"
EDIT = {"old_string": "compute_limit(3)", "new_string": "42"}


def did(name, outcome="Done.", path="src/limits.py", **arguments):
    return [says(None, call("a", name, path=path, **arguments)), result("a", outcome)]


def in_hand(*history, tokens=2000, window=32_768, spare=0):
    work = Work(context_of([user("Tune the limits."), *history], window), len(history) + 2)
    return files_in_hand(work, (), tokens, spare)


def test_a_file_that_was_read_is_quoted_exactly_without_its_line_numbers():
    listing = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(SOURCE.split("\n"), 1))
    assert in_hand(*did("read", listing)) == f"From src/limits.py, as of m3:\n```\n{SOURCE}\n```"


def test_only_a_file_that_was_just_read_draws_on_the_spare_tokens():
    assert SOURCE in in_hand(*did("read", SOURCE), tokens=20, spare=500)
    assert SOURCE in in_hand(*did("read", SOURCE), *steps(8, lines=1))
    assert not in_hand(*did("read", SOURCE), *steps(8, lines=1), tokens=20, spare=500)


def test_an_edit_is_applied_and_one_that_failed_is_not():
    edit = {"old_string": "compute_limit(3)", "new_string": "42"}
    assert SOURCE.replace(*edit.values()) in in_hand(*did("read", SOURCE), *did("edit", **edit))
    assert SOURCE in in_hand(*did("read", SOURCE), *did("edit", "Error: the file is read-only", **edit))


def test_a_file_that_is_written_or_read_again_is_there_once_in_its_new_form():
    newer = SOURCE.replace("compute_limit(3)", "42")
    for again in (did("write", content=newer), did("read", newer)):
        carried = in_hand(*did("read", SOURCE), *again)
        assert newer in carried and carried.count("limit_of_queue_0") == 1


def test_an_edit_to_every_place_is_not_shown_as_an_edit_to_the_first():
    carried = in_hand(*did("read", SOURCE), *did("edit", old_string="compute_", new_string="find_", replace_all=True))
    assert "compute_" not in carried


def test_a_file_that_was_patched_is_not_quoted_as_it_was_before():
    patch = (
        "*** Begin Patch\n*** Update File: src/limits.py\n-limit_of_queue_3 = compute_limit(3)\n+x = 1\n*** End Patch"
    )
    patched = [says(None, call("p", "apply_patch", input=patch)), result("p", "Done.")]
    assert "compute_limit(3)" not in in_hand(*did("read", SOURCE), *patched)


def test_the_latest_file_wins_when_only_one_fits_and_old_ones_are_dropped():
    both = [*did("read", SOURCE, "old.py"), *steps(2, lines=1), *did("read", SOURCE, "new.py")]
    size = context_of([]).counter.text(in_hand(*did("read", SOURCE, "new.py")))
    assert "old.py" in in_hand(*both)
    assert in_hand(*both, tokens=size + 20).startswith("From new.py")
    assert in_hand(*did("read", SOURCE), *steps(200, lines=1)) == ""


def test_an_edit_that_may_have_been_refused_leaves_nothing_to_quote():
    refused = did("edit", "The user does not want this change.", old_string="compute_limit(3)", new_string="42")
    assert in_hand(*did("read", SOURCE), *refused) == STALE


@pytest.mark.parametrize("change", [{"content": ""}, {"command": "insert", "insert_line": 2, "new_str": SOURCE}])
def test_a_change_whose_result_is_not_given_leaves_nothing_to_quote(change):
    assert in_hand(*did("read", SOURCE), *did("edit", **change)) == STALE


@pytest.mark.parametrize("row", ["{}\tbolt", "{}\tbolt\t7", '{}: "Moved"'])
def test_data_that_begins_with_numbers_keeps_them(row):
    table = "\n".join(map(row.format, range(1000, 1030)))
    assert table in in_hand(*did("read", table))
    assert with_fewer_numbers(table) == table


def test_calls_that_share_an_id_get_their_own_results():
    reads = says(None, call("a", "read", path="one.py"), call("a", "read", path="two.py"))
    other = SOURCE.replace("limit", "size")
    carried = in_hand(reads, result("a", SOURCE), result("a", other))
    assert f"one.py, as of m3:\n```\n{SOURCE}" in carried and f"two.py, as of m4:\n```\n{other}" in carried


def test_a_large_window_looks_further_back():
    history = [*did("read", SOURCE), *steps(45, lines=1)]
    assert in_hand(*history) == ""
    assert SOURCE in in_hand(*history, window=131_072)


def test_an_edit_of_every_place_is_applied_to_every_place():
    edit = did("edit", old_string="compute_limit", new_string="cap", replace_all=True)
    assert SOURCE.replace("compute_limit", "cap") in in_hand(*did("read", SOURCE), *edit)


def test_a_file_that_a_patch_changed_is_not_quoted_as_it_was():
    patch = "*** Begin Patch\n*** Update File: src/limits.py\n-compute_limit(3)\n+42\n*** End Patch"
    assert (
        in_hand(*did("read", SOURCE), says(None, call("p", "apply_patch", input=patch)), result("p", "Done.")) == STALE
    )


def ran(command):
    return [says(None, call("b", "bash", command=command)), result("b", "")]


@pytest.mark.parametrize(
    "change",
    [
        ran("sed -i s/3/4/ src/limits.py"),
        ran("cd src && echo 'x = 1' >> limits.py"),
        ran("cat > ./src/limits.py <<'END'\nit's new\nEND"),
        did("edit", path="limits.py", **EDIT),
        did("apply_diff", diff="<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE"),
        did("edit", "Edited, but the file now has an error that was not found before.", **EDIT),
        did("edit", old_string="limit_of_queue_3  =  compute_limit(3)", new_string="x"),
        did("write", content="x = 1", mode="append"),
    ],
)
def test_a_file_that_changed_unseen_is_named_and_not_quoted(change):
    assert in_hand(*did("read", SOURCE), *change) == STALE


@pytest.mark.parametrize(
    "command", ["git checkout .", "rm -r src", "ruff check --fix", "python tidy.py", "sed -i 1d *.py", "echo '"]
)
def test_a_command_that_may_have_changed_anything_leaves_nothing_to_quote(command):
    assert in_hand(*did("read", SOURCE), *ran(command)) == ""


@pytest.mark.parametrize("command", ["pytest -q 2>&1 | tail -3", "git diff && grep -n x src/limits.py", "ls > out.txt"])
def test_a_command_that_leaves_a_file_alone_leaves_it_in_hand(command):
    assert SOURCE in in_hand(*did("read", SOURCE), *ran(command))


def test_it_is_the_result_that_says_whether_an_edit_was_made():
    assert SOURCE in in_hand(*did("read", SOURCE), *did("edit", '{"success": false}', **EDIT))
    assert "= 42" in in_hand(*did("read", SOURCE), *did("edit", "Updated src/limits.py\nerror: unused import", **EDIT))


def test_lines_that_look_like_the_proxys_own_are_quoted_exactly():
    text = f"## Rules\n{SOURCE}\n```\n### Chapters"
    assert f"````\n{text}\n````" in in_hand(*did("read", text))
    assert in_hand(*did("read", f"END = '<|im_end|>'\n{SOURCE}")) == ""


def test_a_long_file_keeps_the_lines_around_its_edits():
    long = "\n".join(f"limit_of_queue_{number} = compute_limit({number})" for number in range(2000))
    carried = in_hand(*did("read", long), *did("edit", old_string="compute_limit(900)", new_string="42"))
    assert "compute_limit(899)\nlimit_of_queue_900 = 42\nlimit_of_queue_901" in carried
    assert carried.startswith("Part of src/limits.py") and "queue_100 " not in carried


def test_an_edit_whose_place_is_in_doubt_leaves_nothing_to_quote():
    several = did("edit", old_string="compute_limit", new_string="cap", expected_replacements=8)
    assert in_hand(*did("read", SOURCE), *several) == STALE


@pytest.mark.parametrize("part", [{}, {"offset": 1}], ids=["whole", "part"])
def test_an_edit_of_short_lines_that_the_tool_matched_loosely_leaves_nothing_to_quote(part):
    edit = did("edit", old_string="a = 1\nb = 2", new_string="a = 3")
    assert in_hand(*did("read", f"a = 1\r\nb = 2\r\n{SOURCE}", **part), *edit) == STALE


def test_a_file_that_is_read_whole_again_loses_its_old_text_however_much_has_changed():
    other = SOURCE.replace("limit", "size")
    assert in_hand(*did("read", SOURCE), *did("read", other)) == f"From src/limits.py, as of m5:\n```\n{other}\n```"


def test_what_was_done_in_a_thread_that_is_put_down_still_changes_files():
    history = [user("Tune."), *did("read", SOURCE), *did("edit", **EDIT), *did("read", SOURCE, "aside.py")]
    context = replace(context_of(history), brief=Brief(put_down=[(4, 7)]))
    assert files_in_hand(Work(context, len(history) + 1), (), 2000) == ""
