"""Choosing passages, apart from any conversation."""

from hypothesis import given, settings
from hypothesis import strategies as st

from chapters.search.passages import passages_for

PIECES = ["port", "staging", "İ", "端口", "54", " ", ". The ", "?", ":", "\n", "\r\n", "\0", "\ud800", "(", "x" * 200]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@settings(deadline=None)
@given(texts, texts)
def test_a_passage_is_exact_text_that_begins_in_the_line_it_names(words: str, document: str) -> None:
    for passage in passages_for(f"Which staging port?\n{words}", [(1, document)]):
        lines = document.split("\n")[passage.line - 1 :]
        assert 0 <= "\n".join(lines).find(passage.text) < len(lines[0])


def test_a_short_word_is_not_found_inside_a_longer_one() -> None:
    documents = [(2, "import export portal"), (1, "http_ports = 80")]

    assert [passage.number for passage in passages_for("Which port?", documents)] == [1]


def test_two_common_words_meeting_in_a_long_history_are_no_match() -> None:
    noise = [(number, "the theme is loaded\ndone\n" * 100 + "delete a row\n" * 100) for number in range(2, 50)]

    assert passages_for("Can you delete the theme?", [(1, "delete the theme"), *noise]) == []
