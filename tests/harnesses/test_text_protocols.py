"""Calls that are written as text, and the user's words that come as results, through continuations."""

import json

import pytest

from chapters.conversation import activity
from chapters.conversation.speakers import annotated
from chapters.dialects.chat import read_message
from tests.server.story import toc_of
from tests.support.chat import SYSTEM, call, log_text, result, says, steps, user

TASK, MORE = "Find why the export drops rows.", "Leave the export, and rename the column."
STATUS = "<environment_details>\n# Open tabs\nexport.py\n</environment_details>"
SOURCE = "\n".join(f"def part_{n}(rows):\n    return rows[{n}]" for n in range(12))


def native(name, output, **values):
    return [says(None, call("a", name, **values)), result("a", output)]


def xml(name, output, **values):
    arguments = "".join(f"<{key}>{value}</{key}>\n" for key, value in values.items())
    return [says(f"<{name}>\n{arguments}</{name}>"), user(f"[{name} for 'it'] Ergebnis:\n\n{output}\n{STATUS}")]


def function(name, output, **values):
    arguments = "".join(f"<parameter={key}>{value}</parameter>\n" for key, value in values.items())
    return [says(f"<function={name}>\n{arguments}</function>"), user(f"执行结果：\n{output}")]


def code(name, output, **values):
    arguments = ", ".join(f"{key}={value!r}" for key, value in values.items())
    return [says(f"<code>\nprint({name}({arguments}))\n</code>"), user(f"Observation:\n{output}")]


def work(protocol, count):
    return [one for n in range(count) for one in protocol("run_it", log_text(n), command=f"cat {n}.log")]


def uses(history):
    messages = annotated([read_message(json.dumps(message).encode()) for message in history])
    found = activity.results(messages, 1, len(messages))
    return [(number, activity.action_of(made), answer.text) for number, made, answer in found]


def test_a_read_that_comes_with_a_plan_changes_nothing():
    ((_, action, _),) = uses(
        [user(TASK), *native("read_file", SOURCE, path="a.py", task_progress="- [x] One\n- [ ] Two")]
    )
    assert action.reads


@pytest.mark.parametrize("protocol", [xml, function, code])
def test_calls_in_text_give_the_same_actions_and_results_as_native_ones(protocol):
    def history(does):
        edit = does("edit_file", "Edited.", path="export.py", old_str="rows[3]", new_str="rows[4]")
        return [user(TASK), *does("read_file", SOURCE, path="export.py"), *edit, *work(does, 2)]

    assert uses(history(protocol)) == uses(history(native))


def test_several_results_in_one_message_go_each_to_its_call():
    (first, one), (second, two) = xml("read_file", "A", path="a"), xml("read_file", "B", path="b")
    joined = one["content"].removesuffix(STATUS) + two["content"]
    history = [user(TASK), says(f"{first['content']}\n{second['content']}"), user(joined)]
    assert [(action.paths, text.strip()) for _, action, text in uses(history)] == [(("a",), "A"), (("b",), "B")]


@pytest.mark.parametrize("protocol", [xml, function, code])
def test_a_continuation_knows_the_task_and_the_files_in_any_protocol(harness, protocol):
    example = "".join(f"{one['content']}\n" for one in work(function, 3))
    opening = user(f"--- EXAMPLE ---\n{example}--- END ---\n{TASK}")
    writing = protocol("write_file", "Written.", path="export.py", content=SOURCE)
    history = [SYSTEM, opening, *writing, *work(protocol, 30)]
    outcomes = harness.play(history, tools=None)
    assert all(TASK in outcome.prompt_text for outcome in outcomes)
    assert toc_of(outcomes[-1]).endswith(f"Current request (m1)\n{TASK}")
    assert "export.py" in toc_of(outcomes[-1])


def test_feedback_on_a_completion_is_the_current_request(harness):
    done = xml("attempt_completion", f"More:\n<feedback>\n{MORE}\n</feedback>", result="Fixed.")
    history = [SYSTEM, user(f"<task>\n{TASK}\n</task>\n{STATUS}"), *done, *work(xml, 40)]
    toc = toc_of(harness.ask(history, tools=None))
    assert toc.endswith(f"Current request (m3)\n{MORE}")
    assert f"m1: {TASK}" in toc


@pytest.mark.parametrize(("lines", "is_kept"), [(100, True), (900, False)])
def test_a_request_behind_an_attachment_is_carried_with_it_if_that_fits(harness, lines, is_kept):
    attached = log_text("attached", lines)
    history = [SYSTEM, user(f'<attachment id="a.log">\n{attached}\n</attachment>\n{TASK}'), *steps(40)]
    toc = toc_of(harness.ask(history))
    assert toc.endswith(TASK)
    assert (attached in toc) is is_kept


def test_an_answer_is_carried_with_its_question_and_leaves_the_request_standing(harness):
    history = [SYSTEM, user(TASK), *native("ask_user", "Only the replica.", question="Which database?"), *steps(40)]
    toc = toc_of(harness.ask(history))
    assert toc.endswith(f"Current request (m1)\n{TASK}")
    assert "Which database?" in toc.partition("Only the replica.")[0].rpartition("\n")[2]


@pytest.mark.parametrize("protocol", [native, xml])
@pytest.mark.parametrize("refusal", ['{"status": "unchanged", "content": null}', "文件未更改，请参考之前的读取结果。"])
def test_a_refused_read_brings_the_earlier_one_once_that_has_left(harness, protocol, refusal):
    source, tools = log_text("source", 60), {} if protocol is native else {"tools": None}
    again = protocol("read_file", refusal, path="export.py")
    history = [SYSTEM, user(TASK), *protocol("read_file", source, path="export.py")]
    assert harness.ask([*history, *again], **tools).prompt[-1] == again[-1]
    history += work(protocol, 40)
    assert source not in harness.ask(history, **tools).prompt_text
    shown = harness.ask([*history, *again], **tools).prompt[-1]["content"]
    assert refusal in shown
    assert source in shown


def test_what_may_be_a_refusal_stays_whole_beside_an_earlier_read_that_is_too_long(harness):
    answer, source = "导出丢失了三行数据。\n" * 10, log_text("source", 3000)
    history = [SYSTEM, user(TASK), *native("read_file", source, path="export.py"), *work(native, 3)]
    shown = harness.ask([*history, *native("read_file", answer, path="export.py")]).prompt[-1]["content"]
    assert shown.startswith(answer) and source[:200] in shown and shown.endswith("[… rest in m3]")


@pytest.mark.parametrize(
    ("between", "answer"),
    [(native("bash", "", command="echo > export.py"), "Diese Datei ist leer."), ([], "ENOENT: export.py")],
)
def test_a_file_that_may_have_changed_or_gone_is_not_supplied(harness, between, answer):
    history = [SYSTEM, user(TASK), *native("read", log_text("source", 60), path="export.py"), *steps(40), *between]
    assert harness.ask([*history, *native("read", answer, path="export.py")]).prompt[-1]["content"] == answer
