"""The stored form of a steering outcome: version 1, which is JSON.

The tags and field names here are the disk format, so the classes in `state` can change without touching it.
A new field needs a default, for older rows. Any other change needs a migration of the store.
"""

from typing import assert_never

import msgspec
from msgspec import Struct

from chapters import codec
from chapters.features.steering import state

_Ranges = tuple[tuple[int, int], ...]


class _Thread(Struct):
    name: str
    ranges: _Ranges = ()
    alias: str = ""
    keywords: tuple[str, ...] = ()
    why: str = ""
    next: str = ""


class _State(Struct):
    threads: tuple[_Thread, ...] = ()
    deleted: tuple[_Thread, ...] = ()
    active: str = ""
    settled: int = 0
    quoted: _Ranges = ()
    with_reasoning: bool = False
    handoff: str = ""


class _Tagged(Struct, tag_field="type"):
    pass


class _Continue(_Tagged, tag="Continue"):
    chapter: str | None


class _Delivery(_Tagged, tag="Delivery"):
    sender: str
    text: str
    artifact: str


class _Fold(_Tagged, tag="Fold"):
    thread: str
    ranges: _Ranges
    standing: tuple[tuple[str, str], ...] = ()


class _Notice(_Tagged, tag="Notice"):
    text: str
    in_toc: bool = False


class _Quote(_Tagged, tag="Quote"):
    pass


class _Resume(_Tagged, tag="Resume"):
    conversation: str


_Effect = _Continue | _Delivery | _Fold | _Notice | _Quote | _Resume


class _Outcome(Struct):
    receipt: str
    data: dict[str, object] = {}
    state: _State | None = None
    effects: tuple[_Effect, ...] = ()
    changes: bool = False


def encode(outcome: state.Outcome) -> bytes:
    stored_state = _state_record(outcome.state) if outcome.state else None
    effects = tuple(map(_effect_record, outcome.effects))
    record = _Outcome(outcome.receipt, outcome.data, stored_state, effects, outcome.changes)
    return codec.dumps(msgspec.to_builtins(record))  # msgspec's own JSON refuses lone surrogates


def decode(data: bytes) -> state.Outcome:
    record = msgspec.convert(codec.loads(data), _Outcome)
    return state.Outcome(
        receipt=record.receipt,
        data=record.data,
        state=_state(record.state) if record.state else None,
        effects=tuple(map(_effect, record.effects)),
        changes=record.changes,
    )


def thread_json(thread: state.Thread) -> object:
    """A thread as JSON values. Programs are given it under the same names as it is stored with."""
    return msgspec.to_builtins(_thread_record(thread))


def _thread_record(thread: state.Thread) -> _Thread:
    return _Thread(thread.name, thread.ranges, thread.alias, thread.keywords, thread.why, thread.next)


def _thread(record: _Thread) -> state.Thread:
    return state.Thread(
        name=record.name,
        ranges=record.ranges,
        alias=record.alias,
        keywords=record.keywords,
        why=record.why,
        next=record.next,
    )


def _state_record(current: state.State) -> _State:
    return _State(
        threads=tuple(map(_thread_record, current.threads)),
        deleted=tuple(map(_thread_record, current.deleted)),
        active=current.active,
        settled=current.settled,
        quoted=current.quoted,
        with_reasoning=current.with_reasoning,
        handoff=current.handoff,
    )


def _state(record: _State) -> state.State:
    return state.State(
        threads=tuple(map(_thread, record.threads)),
        deleted=tuple(map(_thread, record.deleted)),
        active=record.active,
        settled=record.settled,
        quoted=record.quoted,
        with_reasoning=record.with_reasoning,
        handoff=record.handoff,
    )


def _effect_record(effect: state.Effect) -> _Effect:
    match effect:
        case state.Continue():
            return _Continue(effect.chapter)
        case state.Delivery():
            return _Delivery(effect.sender, effect.text, effect.artifact)
        case state.Fold():
            return _Fold(effect.thread, effect.ranges, effect.standing)
        case state.Notice():
            return _Notice(effect.text, effect.in_toc)
        case state.Quote():
            return _Quote()
        case state.Resume():
            return _Resume(effect.conversation)
    assert_never(effect)


def _effect(record: _Effect) -> state.Effect:
    match record:
        case _Continue():
            return state.Continue(chapter=record.chapter)
        case _Delivery():
            return state.Delivery(sender=record.sender, text=record.text, artifact=record.artifact)
        case _Fold():
            return state.Fold(thread=record.thread, ranges=record.ranges, standing=record.standing)
        case _Notice():
            return state.Notice(text=record.text, in_toc=record.in_toc)
        case _Quote():
            return state.Quote()
        case _Resume():
            return state.Resume(conversation=record.conversation)
    assert_never(record)
