"""After a continuation the model still knows its task, what it found and where the work stands."""

import json
import re
from pathlib import Path

import pytest

from chapters.conversation.message import Message, PromptHeader, ToolCall
from chapters.window import wording
from chapters.window.admission import admit
from chapters.window.continuation import DEEPEST, continued
from chapters.window.stubs import with_note
from chapters.window.view import Entry, Form, View
from tests.support.chat import log_text, says, user
from tests.support.proxy import CHECKOUT
from tests.window.carried import after_continuing, busywork, did, section, text_after
from tests.window.support import context_of

TASK = user("Find out why the nightly export loses rows.")
ISSUES = {
    "english": "The importer stops at the first bad line.\n\n- Every bad line must be reported with its number.\n"
    "- A file with no good lines is still an error, and nothing is written.",
    "german": "Der Import bricht bei der ersten falschen Zeile ab.\n\n- Jede falsche Zeile wird mit ihrer Nummer "
    "gemeldet.\n- Eine Datei ohne gute Zeilen bleibt ein Fehler, und nichts wird geschrieben.",
    "chinese": "导入程序在遇到第一条错误记录时就会停止。\n\n- 每条错误记录都必须连同行号一起报告。\n"
    "- 没有任何正确内容的文件仍然算作出错，并且不写入数据。",
}
ISSUE = ISSUES["english"]


@pytest.mark.parametrize("language", ISSUES)
def test_the_step_that_fetched_the_task_stays_a_step(language):
    history = [user("PROJ-77"), *did("bash", ISSUES[language], command="tracker show PROJ-77"), *busywork(60)]
    toc, fetch, issue, *_ = after_continuing(history)
    assert toc.text.endswith("PROJ-77")
    assert fetch.calls[0].values == {"command": "tracker show PROJ-77"}
    assert issue.text.startswith(ISSUES[language])


def test_a_task_that_was_fetched_for_an_earlier_request_is_quoted():
    fetched = [user("Do PROJ-77."), *did("read", ISSUE, path="specs/PROJ-77.md"), *busywork(30), says("Shall I go on?")]
    history = [*fetched, user("continue"), *busywork(30)]
    assert ISSUE in section(history, wording.SOURCES)
    assert "Do PROJ-77." in section(history, wording.REQUESTS)
    assert "Shall I go on?" in section(history, wording.LAST_REPLY)


def test_a_skill_that_the_harness_loaded_is_carried():
    rules = (CHECKOUT / "LICENSE").read_text()[:2500]
    skill = user(f"Base directory for this skill: /skills/release\n{ISSUES['german']}\n{rules}")
    history = [TASK, *did("Skill", "Launching.", skill="release"), skill, *busywork(40)]
    assert ISSUES["german"] in section(history, wording.SOURCES)


@pytest.mark.parametrize(
    "step",
    [
        did("bash", log_text(1, 40), command="tracker show PROJ-77"),
        did("read", f'"""{ISSUE}"""\nimport os', path="PROJ-77.py"),
        did("bash", ISSUE, command="grep -r PROJ-77 ."),
    ],
    ids=["a log", "code", "a search"],
)
def test_what_is_no_spec_is_not_carried_as_one(step):
    assert step[1]["content"] not in text_after([user("Do PROJ-77."), *step, *busywork(60)])


def test_a_spec_that_was_changed_since_is_not_carried():
    history = [
        user("Do SPEC.md."),
        *did("read", ISSUE, path="/r/SPEC.md"),
        *did("bash", "", command="sed -i 1d SPEC.md"),
    ]
    assert "first bad line" not in text_after([*history, *busywork(3)])


@pytest.mark.parametrize(
    ("finding", "narration"),
    [
        ("schema.py is ruled out.", "Now let me look at part {}."),
        ("Dieser Test scheitert aus eigenen Gründen und bleibt so.", "Jetzt sehe ich mir Teil {} an."),
        ("连接池大小与丢失的数据无关。", "现在我来查看第{}部分。"),
    ],
)
def test_a_finding_outlasts_the_narration_around_it(finding, narration):
    history = [TASK, *busywork(5, narration), *did("bash", "", finding, command="true"), *busywork(80, narration)]
    assert section(history, wording.FINDINGS).strip() == f"m12: {finding}"


def test_a_model_that_only_thinks_keeps_its_thoughts():
    step = did("bash", "", command="true")
    step[0]["reasoning_content"] = "The retry loop cannot be the cause, since it never runs at night. Moving on."
    assert "retry loop cannot be the cause" in section([TASK, *step, *busywork(40)], wording.FINDINGS)


def test_only_the_latest_word_on_a_check_stands():
    failed = did(
        "bash",
        "FAILED tests/test_a.py::test_late - KeyError\n== 1 failed, 1242 passed in 3s ==",
        command="pytest tests/test_a.py",
    )
    edit = did("edit", path="a.py", old_string="a", new_string="b")
    passed = did("bash", "== 1243 passed in 3s ==", command="pytest -q")
    assert "test_late - KeyError | 1 failed, 1242 passed" in section([TASK, *failed, *busywork(40)], wording.STATUS)
    mended = text_after([TASK, *failed, *edit, *passed, *busywork(40)])
    assert "1243 passed" in mended and "test_late" not in mended
    assert wording.BEFORE_EDITS in section([TASK, *passed, *edit, *busywork(40)], wording.STATUS)


def test_an_agent_that_edits_with_the_shell_gets_the_latest_word_too():
    failed = did("bash", "FAILED test_late - KeyError\n== 1 failed, 1242 passed in 3s ==", command="pytest")
    passed = did("bash", "== 1243 passed in 3s ==", command="sed -i s/a/b/ a.py && pytest")
    mended = section([TASK, *failed, *passed, *busywork(40)], wording.STATUS)
    assert "(m5): 1243 passed" in mended and "test_late" not in mended
    edited = did("bash", "", command="sed -i s/b/c/ a.py")
    assert wording.BEFORE_EDITS in section([TASK, *failed, *edited, *busywork(40)], wording.STATUS)


def test_files_and_commits_are_listed_by_paths_that_open():
    history = [
        TASK,
        *did("read", "error: str | None = None", path="/srv/app/export/models.py"),
        *did("edit", "Error: the file is read-only", path="/srv/app/locked.py", old_string="a", new_string="b"),
        *did("write", "Wrote it.", path="/srv/app/export/new.py", content="x = 1"),
        *did("bash", "[main 1a2b3c4] Keep late rows\n 1 file changed", command="git commit -am x"),
        *busywork(40),
    ]
    assert section(history, wording.STATUS).strip().split("\n") == [
        "Files that you read: /srv/app/export/models.py",
        "Files that you changed: /srv/app/export/new.py",
        "Commits:",
        "- m9 [main 1a2b3c4] Keep late rows",
    ]


def test_many_files_share_their_folder():
    reads = [m for n in range(220) for m in did("read", "x = 1", path=f"/home/dev/work/ledger/src/unit_{n}.py")]
    seen = text_after([TASK, *reads])
    assert "(under /home/dev/work/ledger/src/)" in seen
    assert all(f"unit_{n}.py" in seen for n in range(220))


TODO = [{"title": "Count the shards", "status": "done"}, {"title": "Backfill Tuesday", "status": "todo"}]


@pytest.mark.parametrize(
    "planning",
    [
        did("aufgaben", liste=TODO),
        did("update_todo_list", todos="[x] Count the shards\n[ ] Backfill Tuesday"),
        [
            *did("TaskCreate", "Task #7 created", subject="Count the shards"),
            *did("TaskCreate", "Task #8 created", subject="Backfill Tuesday"),
            *did("TaskUpdate", taskId="7", status="completed"),
        ],
    ],
    ids=["list", "checklist", "tracker"],
)
def test_the_open_items_of_a_plan_are_carried(planning):
    status = section([TASK, *planning, *busywork(40)], wording.STATUS)
    assert "Backfill Tuesday" in status and "1 done" in status and "Count the shards" not in status


def test_a_notice_that_was_answered_is_not_the_last_word():
    history = [
        TASK,
        *busywork(1),
        user("<task-notification>The build has finished.</task-notification>"),
        *busywork(40),
    ]
    assert "build has finished" not in text_after(history)


def test_a_result_is_cut_to_the_lines_that_were_used():
    notes = f"Notes\n{log_text(1, 20)}\nPort: 7141\nHistory\nNone\n{log_text(2, 20)}"
    history = [TASK, *did("read", notes, path="a.txt"), *did("write", path="a.conf", content="port=7141"), *busywork(1)]
    assert after_continuing(history)[2].text == "[Shortened; all of it is in m3]\nNotes\n…\nPort: 7141\nHistory\nNone"


def test_a_commands_result_keeps_its_end():
    history = [TASK, *did("bash", f"{log_text(1, 200)}\nexit status 3", command="./export"), *busywork(1)]
    assert after_continuing(history)[2].text.endswith("exit status 3")


@pytest.mark.parametrize("window", [2048, 4096, 32_768])
@pytest.mark.parametrize("lines", [3, 40, 3000])
def test_a_call_is_shown_as_it_was_made_or_not_as_a_call(window, lines):
    writes = [m for n in range(8) for m in did("write", "Wrote it.", path=f"s{n}.py", content=log_text(n, lines))]
    made = [json.loads(call["function"]["arguments"]) for one in writes for call in one.get("tool_calls", [])]
    seen = after_continuing([TASK, *writes], window=window)
    assert all(call.values in made for message in seen for call in message.calls if call.name == "write")
    assert all(f"s{n}.py" in "".join(message.document for message in seen) for n in range(8))
    assert "Wrote it." in seen[-1].text


def test_a_chat_keeps_its_latest_turns_as_turns():
    turns = [m for n in range(60) for m in (user(f"I take path {n}."), says(f"Scene {n}. {log_text(n, 2)}"))]
    seen = after_continuing([*turns, user("I look back.")], has_tool=False)
    assert [message.text for message in seen[-7:-1]] == [message["content"] for message in turns[-6:]]


@pytest.mark.parametrize("template", wording.MARKERS)
def test_every_marker_is_recognised(template):
    fields = dict.fromkeys(("number", "count", "first", "last", "every"), 12)
    assert wording.MARKER.search(
        template.format(**fields, how="x", ref="m1", lines="1-2", size="9", where="it", label="a")
    )
    assert not wording.MARKER.search("rows[…] = [rest in m for m in rest]")


def test_steps_that_are_left_out_are_said_to_be():
    history = [TASK, *did("ls"), *did("write", path="big.py", content=log_text(1, 400)), *did("ls"), *busywork(1)]
    assert after_continuing(history)[2].text == "Done.\n[Your steps m4-m5 came next, and are not shown.]"


def test_a_copy_changes_only_its_target_and_a_removed_file_is_gone():
    history = [
        TASK,
        *did("bash", "", command="cp a.json b.json && cp a.json c.json"),
        *did("bash", "", command="rm b.json"),
    ]
    listed = section([*history, *busywork(40)], wording.STATUS).strip()
    assert listed == "Files that you changed: c.json\nFiles that you removed: b.json"


@pytest.mark.parametrize(
    "steps",
    [
        [*did("bash", "", command="rm b.json"), *did("write", "Wrote it.", path="/srv/app/b.json", content="{}")],
        [*did("bash", "", command="rm -r out"), *did("write", "Wrote it.", path="out/b.json", content="{}")],
        did("bash", "rm: cannot remove 'b.json': Permission denied", command="rm b.json"),
    ],
    ids=["written again", "its folder filled again", "refused"],
)
def test_a_file_that_is_there_is_not_said_to_be_removed(steps):
    assert wording.REMOVED not in section([TASK, *steps, *busywork(40)], wording.STATUS)


@pytest.mark.parametrize("words", ["Now make it look like this.", ""])
def test_the_current_request_keeps_its_image(words):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    request = user([{"type": "text", "text": words}, picture])
    shown = after_continuing([TASK, *busywork(2), says("It is the join."), request, *busywork(3)])
    assert [len(message.media) for message in shown if message.media] == [1]
    assert "It is the join." not in [message.text for message in shown[1:]]


def test_instructions_that_came_among_the_latest_steps_stay_in_force():
    rule = "<system-reminder>\nContents of db/CLAUDE.md: never edit a migration.\n</system-reminder>"
    assert text_after([TASK, *busywork(2), user(rule), *busywork(2)]).count("never edit a migration") == 1


def test_the_first_instructions_outlast_any_number_of_later_ones():
    rule = "<system-reminder>\nContents of CLAUDE.md: never edit a migration.\n</system-reminder>"
    notes = [user(f"Current runtime context. This snapshot supersedes the last. Open files: {n}") for n in range(30)]
    history = [user(rule), TASK, *(message for note in notes for message in (*busywork(1), note)), *busywork(40)]
    standing = section(history, wording.STANDING)
    assert "never edit a migration" in standing and "Open files: 29" in standing


def test_a_command_of_nothing_but_spaces_is_no_run():
    assert not section([TASK, *did("bash", "", command=" " * 20_000), *busywork(40)], wording.STATUS)


def test_a_job_that_was_followed_up_is_not_listed_as_running():
    started = did("bash", "Gestartet: b0be39e", command="make test")
    assert "b0be39e" in section([TASK, *started, *busywork(40)], wording.STATUS)
    assert not section([TASK, *started, *did("wait", id="b0be39e"), *busywork(40)], wording.STATUS)


def test_a_part_of_the_task_that_is_committed_is_let_go():
    history = [user("Do proj-7."), *did("bash", ISSUE, command="tracker show proj-7.2"), *busywork(100)]
    commit = did("bash", "[main 1a2b3c4] Report bad lines (proj-7.2)", command="git commit")
    assert ISSUE in text_after(history)
    assert ISSUE not in text_after([*history, *commit, *busywork(30)])


def test_calls_that_were_written_as_text_are_no_findings():
    call = "<function=bash>\n<parameter=command>echo this is no finding</parameter>\n</function>"
    reply = says(f"The parser is not at fault here.\n{call}")
    history = [TASK, reply, user("OBSERVATION:\nok"), *busywork(40)]
    assert section(history, wording.FINDINGS, has_tool=False).strip() == "m2: The parser is not at fault here."


def test_no_wording_is_named_twice():
    names = re.findall(r"^(\w+) = ", Path(wording.__file__).read_text(encoding="utf-8"), re.M)
    assert len(names) == len(set(names))


def test_a_pass_in_one_folder_does_not_hide_a_failure_in_another():
    failed = did("bash", "FAILED test_rows\n1 failed, 7 passed", command="cd export && pytest")
    passed = [did("bash", "12 passed in 0.3s", command=f"cd {folder} && pytest") for folder in ("api", "./export/")]
    assert "(under export) (m3): FAILED" in section([TASK, *failed, *passed[0], *busywork(40)], "Where the work stands")
    assert "1 failed" not in section([TASK, *failed, *passed[1], *busywork(40)], "Where the work stands")


def test_a_carried_step_keeps_no_notice_that_a_request_follows():
    turn = [
        says("All done."),
        user("<local-command-caveat>Do not respond.</local-command-caveat>"),
        user("Now the docs."),
    ]
    shown = after_continuing([TASK, *busywork(40), *turn, *did("bash", command="ls docs"), *did("bash", command="ls")])
    assert [one.text for one in shown[-6:-4]] == ["All done.", "Now the docs."]


@pytest.mark.parametrize("hidden", [[], [Message("assistant", calls=(ToolCall("r", "chapters_recall", "{}"),))]])
def test_a_note_that_was_deferred_keeps_its_artifact_through_the_deepest_cut(hidden):
    context, note = context_of([TASK, *busywork(3)], window=2048), log_text("note", 200)
    rounds = [*hidden, *(Message("tool", "Nothing matches.", call_id="r") for _ in hidden)]
    view = admit(View(PromptHeader()), context).plus(*(Entry(8, Form.HIDDEN, message) for message in rounds))
    view = continued(with_note(view, note, context), (), DEEPEST, context)
    (artifact,) = (artifact for artifact in view.entries[-1].artifacts if artifact.content == note)
    assert artifact.number == 7 and artifact.id in view.entries[-1].note
