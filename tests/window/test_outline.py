"""An outline shows a file's shape, and says what it leaves out."""

from chapters.window.context import TokenCounter
from chapters.window.outline import is_source_code, outline
from chapters.window.stubs import stub
from chapters.window.view import Artifact
from tests.support.chat import log_text, user
from tests.window.support import context_of

METHOD = "    def method_{0}(self):\n        error: str | None = None\n        raise ValueError(f'Error: {0}')\n"
CODE = "import os\n" + "".join(f"class Part{n}:\n" + "".join(map(METHOD.format, range(30))) for n in range(8))
REPORT = "".join(f"____ test_{n} ____\n    def test_{n}():\n>       run()\nE   ValueError: {n}\n" for n in range(300))


def outline_of(text, tokens=200):
    return outline(text, "m3", tokens, TokenCounter())


def test_top_level_definitions_are_chosen_first():
    title, *entries = outline_of(CODE)
    assert [entry for entry in entries if "class" in entry] == [f"{2 + 91 * n}: class Part{n}" for n in range(8)]
    assert f"a sample, {len(entries)} of 248 entries, with all top-level ones" in title
    assert TokenCounter().text("\n".join([title, *entries])) <= 200


def test_only_a_sample_is_called_one():
    assert outline_of(CODE, 5000)[0] == "[Outline]"
    title, *entries = outline_of("".join(f"def f{n}():\n    pass\n" for n in range(500)))
    assert title == f"[Outline: a sample, {len(entries)} of 500 entries]"


def test_a_numbered_listing_keeps_the_files_own_numbers():
    listing = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(CODE.split("\n"), 500))
    title, first, *_ = outline_of(f"Here is the file:\n{listing}")
    assert first == "501: class Part0"
    assert "its line 501 is line 3 of m3" in title
    assert is_source_code(listing)


def test_a_stub_lists_errors_in_output_and_none_in_code():
    def stub_of(text):
        return stub(Artifact(1, text), "m1", 600, context_of([user("x")]))

    assert "[Errors" not in stub_of(CODE + "error: str | None = None\n" + CODE)
    assert "[Errors" in stub_of(REPORT)
    assert "[Errors" in stub_of(log_text(0, 400, "def main():\nValueError: bad row"))
