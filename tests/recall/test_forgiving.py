"""Recall answers what a small model meant."""

import pytest

from chapters.recall.arguments import Lookup, lookup_in, meant_by
from tests.server.story import NEEDLE, START, TASK, long_history
from tests.support.chat import call, log_text, result, says, step, steps, user

CONF = "import os\nTIMEOUT = 30\nRETRIES = 5\n"


def does(name, output, /, **arguments):
    return [says(None, call(f"{name}{len(output)}", name, **arguments)), result(f"{name}{len(output)}", output)]


READ = does("read", CONF, path="/repo/app/conf.py")


@pytest.mark.parametrize(
    ("loose", "refs"),
    [
        ("32", ["m32"]),
        ("#32", ["m32"]),
        ("Message 32", ["m32"]),
        ("сообщение 32", ["m32"]),
        ("3-5", ["m3-m5"]),
        ("m3 to m5", ["m3-m5"]),
        ("messages 3 to 5", ["m3-m5"]),
        ("chapter 2", ["c2"]),
        ("Kapitel 2", ["c2"]),
        ("第2章", ["c2"]),
        ("c1, c2", ["c1", "c2"]),
        ("chapters 1, 3", ["c1", "c3"]),
        ("c3 m58-m91", ["c3"]),
        ("c3 m58-m91 · Fix the export", ["c3"]),
        ("the retry limit", []),
        ("app/module_3.py", []),
    ],
)
def test_a_loose_reference_is_understood(loose, refs):
    assert meant_by(loose) == refs


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ({"search": "retry limit"}, Lookup("retry limit")),
        ({"Query": "retry", "limit": 5, "ref": None, "lines": "null"}, Lookup("retry")),
        ({"consulta": "límite", "archivo": "conf.py"}, Lookup("límite", "conf.py")),
        ({"arguments": {"ref": "m3"}}, Lookup(ref="m3")),
        ({"query": "m41"}, Lookup(ref="m41")),
        ({"lines": "m41"}, Lookup(ref="m41")),
        ({"chapter": 2}, Lookup(ref="c2")),
        ({"id": 32}, Lookup(ref="m32")),
        ({"path": "conf.py", "offset": 10, "limit": 5}, Lookup(ref="conf.py", lines="10-14")),
        ({"ref": "m3", "start": 10, "end": 20}, Lookup(ref="m3", lines="10-20")),
        ({"ref": ["c1", "c2"], "lines": [1, 9]}, Lookup(ref="c1, c2", lines="1-9")),
    ],
)
def test_arguments_are_known_by_their_shape(arguments, meant):
    assert lookup_in(arguments) == meant


def test_loose_references_open_what_they_name(harness):
    history = long_history()
    assert harness.recall(history, ref=5) == f"[Taken as m5.]\n{history[5]['content']}"
    assert harness.recall(history, ref="m5:26").endswith(NEEDLE)
    assert TASK in harness.recall(history, ref="chapter 1")
    both = harness.recall(history, ref="m1, m2")
    assert both.index(TASK) < both.index("./check --part 0")
    assert NEEDLE in harness.recall(history, ref="ZEBRA_RETRY_LIMIT")


def test_a_chapter_opens_on_its_first_message(harness):
    history = long_history()
    assert harness.recall(history, ref="c1", lines="1-3").split("\n")[1:] == ["## m1 user", "", TASK]
    assert "sha256" not in harness.recall(history, ref="c1")


def test_a_search_in_the_wrong_place_looks_everywhere_and_says_so(harness):
    history = long_history()
    for arguments, note in [
        ({"ref": "m7"}, "Nothing in m7 matches"),
        ({"ref": "m7", "lines": "120-180"}, "Nothing in m7 matches"),
        ({"ref": "m999"}, "searched instead"),
        ({"ref": "m7", "query": "worker zebra retry limit"}, "better matches outside m7"),
    ]:
        first, second, *_ = harness.recall(history, **{"query": "zebra retry"} | arguments).split("\n")
        assert (note in first, NEEDLE in second) == (True, True), arguments
    assert NEEDLE in harness.recall(history, ref="m3", query="zebra", lines="1-5")


@pytest.mark.parametrize(
    ("fact", "question", "query"),
    [
        ("limit for retries: 7319", "What was the retry limit?", "what was retry limit"),
        ("重试的上限是 7319", "重试上限是多少？", "重试上限"),
    ],
)
def test_the_question_is_never_the_answer(harness, fact, question, query):
    history = [*START, *step(0, fact), says(f"::recall {query}"), user(question), *step(1, "ok")]
    for ref in ("", "m5"):
        answer = harness.recall(history, query=query, ref=ref)
        assert fact in answer
        assert question not in answer
        assert "::recall" not in answer
    assert "but the current request" in harness.recall([*START, says(), user(question)], query=query)


def test_the_models_own_words_come_before_its_calls(harness):
    tried = does("bash", "1.0", command="python x.py", description="Try math.fmod")
    verdict = says("So fmod is worse: it keeps the sign.", call("v", "bash", command="git checkout ."))
    history = [*START, *tried, verdict, result("v", "ok"), *does("bash", "", command="rm fmod.tmp"), *steps(25), says()]
    for query in ("fmod", "/fmod/", "fmod reason"):
        assert "fmod is worse" in harness.recall(history, query=query).split("\n")[0]


@pytest.mark.parametrize("question", ["Why did you not use math.fmod?", "¿Por qué no math.fmod?"])
def test_an_excerpt_gives_the_reason_and_not_only_the_attempt(harness, question):
    tried = does("bash", "1.0", command="python x.py", description="Try math.fmod")
    verdict = says(None, call("v", "bash", command="ls"), reasoning_content=f"{log_text(0, 40)}\nfmod: worse")
    uses = does("bash", "\n".join(f"fmod case {number}" for number in range(6)), command="./cases")
    history = [*START, *tried, verdict, result("v", "ok"), *uses, *steps(25), says(), user(question)]
    assert "> fmod: worse" in harness.ask(history).prompt[-1]["content"]


def test_a_path_gives_the_files_latest_text(harness):
    edit = does("edit", "Edited.", path="app/conf.py", old_string="= 30", new_string="= 60")
    refused = does("edit", '{"success": false}', path="app/conf.py", old_string="= 5", new_string="= 9")
    for path in ("/repo/app/conf.py", "./app/conf.py", "conf.py"):
        answer = harness.recall([*START, *READ, *edit, *refused], ref=path)
        assert answer == f"From /repo/app/conf.py, as of m5:\n{CONF.replace('30', '60')}"
    written = does("write", "Wrote it.", path="/repo/app/conf.py", content="X = 1\n")
    assert harness.recall([*START, *READ, *written], ref="conf.py").endswith(":\nX = 1\n")
    assert harness.recall([*START, *does("bash", CONF, command="cat 設定.py")], ref="設定.py").endswith(CONF)
    missing = does("read", "Error: no such file", path="/repo/app/conf.py")
    assert CONF in harness.recall([*START, *READ, *missing], ref="conf.py")


@pytest.mark.parametrize(
    ("later", "warning"),
    [
        (does("bash", "", command="sed -i s/30/60/ app/conf.py"), "changed later, in m5"),
        (does("edit", "Edited.", path="app/conf.py", old_string="absent", new_string="x"), "changed later, in m5"),
        (does("write", "The user does not want this.", path="app/conf.py", content="X = 1"), "changed later, in m5"),
        (does("bash", "", command="git checkout main"), "(m5) may have changed"),
    ],
)
def test_a_path_says_when_its_file_has_changed(harness, later, warning):
    assert warning in harness.recall([*START, *READ, *later], ref="conf.py").split("\n")[0]


def test_a_path_goes_by_the_files_own_line_numbers(harness):
    def listing(first):
        return "\n".join(f"{number:6}\tvalue_{number} = 1" for number in range(first, first + 20))

    history = [*START, *does("read", listing(200), path="a/x.py"), *does("read", f"{listing(400)}\n", path="a/x.py")]
    assert harness.recall(history, ref="x.py", lines="205-206").endswith("\nvalue_205 = 1\nvalue_206 = 1")
    assert "a/x.py:410: value_410" in harness.recall(history, ref="x.py", query="value_410")
    assert "a/x.py, b/x.py" in harness.recall([*history, *does("read", CONF, path="b/x.py")], ref="x.py")
