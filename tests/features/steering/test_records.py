"""The journal's rows, as version 1 wrote them."""

from typing import get_args

from chapters.features.steering import records
from chapters.features.steering.state import (
    Continue,
    Delivery,
    Effect,
    Fold,
    Notice,
    Outcome,
    Quote,
    Resume,
    State,
    Thread,
)

VERSION_1 = (
    b'{"receipt":"Saved \\ud83d.","data":{"active":"parser"},"state":{"threads":[{"name":"parser",'
    b'"ranges":[[1,4],[9,9]],"alias":"p","keywords":["lexer"],"why":"blocked","next":"add tests"}],'
    b'"deleted":[{"name":"old","ranges":[],"alias":"","keywords":[],"why":"","next":""}],"active":"parser",'
    b'"settled":12,"quoted":[[3,4]],"with_reasoning":true,"handoff":"Go on."},"effects":['
    b'{"type":"Continue","chapter":"c0ffee"},{"type":"Delivery","sender":"the user","text":"Hi.","artifact":"ab12"},'
    b'{"type":"Fold","thread":"parser","ranges":[[1,4]],"standing":[["mark","note"]]},'
    b'{"type":"Notice","text":"Renamed.","in_toc":true},{"type":"Quote"},{"type":"Resume","conversation":"abcdefgh"}'
    b'],"changes":true}'
)
OUTCOME = Outcome(
    receipt="Saved \ud83d.",
    data={"active": "parser"},
    state=State(
        threads=(Thread("parser", ((1, 4), (9, 9)), alias="p", keywords=("lexer",), why="blocked", next="add tests"),),
        deleted=(Thread("old"),),
        active="parser",
        settled=12,
        quoted=((3, 4),),
        with_reasoning=True,
        handoff="Go on.",
    ),
    effects=(
        Continue("c0ffee"),
        Delivery(sender="the user", text="Hi.", artifact="ab12"),
        Fold("parser", ((1, 4),), standing=(("mark", "note"),)),
        Notice("Renamed.", in_toc=True),
        Quote(),
        Resume("abcdefgh"),
    ),
    changes=True,
)


def test_a_version_1_row_reads_and_is_written_the_same():
    assert records.decode(VERSION_1) == OUTCOME
    assert records.encode(OUTCOME) == VERSION_1


def test_a_row_without_a_state_leaves_the_state_alone():
    row = b'{"receipt":"","data":{},"state":null,"effects":[],"changes":false}'
    assert records.decode(row) == Outcome("")
    assert records.encode(Outcome("")) == row


def test_the_row_covers_every_effect_and_field():
    """A field that the example leaves at its default could be missing from the records unnoticed."""
    assert {type(effect) for effect in OUTCOME.effects} == set(get_args(Effect))
    for value in (OUTCOME, OUTCOME.state, *OUTCOME.state.threads, *OUTCOME.effects):
        assert all(getattr(value, name) for name in value.__struct_fields__)
