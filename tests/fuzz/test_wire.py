"""Bytes from a harness or a server: events, JSON that is split and not decoded, and call arguments."""

import json
from itertools import pairwise

from hypothesis import example
from hypothesis import strategies as st

from chapters import codec
from chapters.conversation.message import Message, ToolCall
from chapters.dialects import sse
from chapters.window.admission import repaired
from chapters.window.stubs import deferred
from tests.support.chat import user
from tests.support.strategies import ANY_TEXT, fuzzed, json_of, made_of
from tests.window.support import context_of

OBJECTS = st.dictionaries(ANY_TEXT, json_of(), max_size=4)
LAYOUTS = st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}])
ARGUMENTS = st.one_of(
    made_of("{", "}", '"a":', '"', "\\ud83d", "\\", "1", "1e999", "NaN", ",", "[", "]", " "),
    OBJECTS.map(json.dumps),
    st.builds(lambda value, end: json.dumps(value, ensure_ascii=False)[:end], OBJECTS, st.none() | st.integers(0, 30)),
)


@fuzzed(payloads=st.lists(json_of(), max_size=5), ending=st.sampled_from([b"\n", b"\r\n"]), data=st.data())
def test_events_are_the_same_wherever_the_network_cuts_them(payloads, ending, data):
    written = [sse.event_of(payload, data.draw(st.sampled_from(["", "delta"]))) for payload in payloads]
    stream = b": ping\n\n".join(written).replace(b"\n", ending)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=40)))
    splitter = sse.Splitter()
    events = [event for start, end in pairwise([0, *cuts, len(stream)]) for event in splitter.feed(stream[start:end])]
    assert events[::2] == written
    assert [json.loads(text) for event in events if (text := sse.data_of(event))] == payloads


@fuzzed(value=OBJECTS, layout=LAYOUTS)
def test_splitting_and_joining_json_keeps_its_meaning(value, layout):
    fields = codec.split_object(json.dumps(value, **layout).encode())
    items = codec.split_array(json.dumps(list(value.values()), **layout).encode())
    assert json.loads(codec.join_object(fields)) == value
    assert list(map(json.loads, items)) == json.loads(codec.join_array(items)) == list(value.values())


@fuzzed(text=made_of("\\", "u", "\\ud83d", "\ud83d", "\udc00", "😀", "d83d", '"'))
def test_scrubbing_changes_lone_surrogates_and_nothing_else(text):
    expected = "".join("\ufffd" if "\ud800" <= character <= "\udfff" else character for character in text)
    assert json.loads(codec.scrub(codec.dumps(text))) == expected


@example(arguments='{"a":1e999}')
@fuzzed(arguments=ARGUMENTS)
def test_any_arguments_reach_the_server_as_an_object_and_broken_ones_are_still_shown(arguments):
    message, context = Message("assistant", calls=(ToolCall("id", "write", arguments),)), context_of([user("Go.")])
    fixed = repaired(1, message).message([message])
    for shown in (fixed, deferred(1, fixed, 9000, context).shown):
        sent = json.loads(codec.scrub(codec.dumps(shown.calls[0].arguments)))
        values = json.loads(sent)
        json.dumps(values, ensure_ascii=False, allow_nan=False).encode()  # fails on what llama.cpp fails on
        assert isinstance(values, dict)
        if message.calls[0].values is None and arguments.strip():
            assert len(values["invalid_arguments"]) == len(arguments)
