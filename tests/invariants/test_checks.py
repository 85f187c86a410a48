"""The checks can fail: each invariant is broken in the product, and its own check must say so."""

import sys
from contextlib import closing
from dataclasses import replace

import pytest

from chapters.conversation import alignment, likeness
from chapters.conversation.identity import Scope
from chapters.conversation.message import Message
from chapters.dialects.chat import Chat
from chapters.engine.session import Session
from chapters.http.signin import Access
from chapters.store import artifacts, compactions, lineage
from chapters.store.database import Store
from chapters.window import staleness, stubs
from tests.invariants import checks, privacy, truth
from tests.invariants.changing import ChangingWorld, it_is_one_conversation
from tests.invariants.world import World
from tests.support.changing import HABITS


def changing_the_request(change):
    def spoil(patch):
        body = Chat.body
        patch(Chat, "body", lambda self, request, prompt, *rest: body(self, *change(request, prompt), *rest))

    return spoil


def never_continuing(patch):
    patch(Session, "fit", Session.measure)


@changing_the_request
def stamping_the_first_message(request, prompt):
    first, *rest = prompt.messages
    return request, replace(prompt, messages=[first.but(text=f"{first.text} [{len(rest)} follow]"), *rest])


def storing_no_artifacts(patch):
    patch(artifacts, "save", lambda *_: None)


def storing_no_odd_bytes(patch):
    pack = lineage.blobs.pack
    patch(lineage.blobs, "pack", lambda data: pack(data.replace(rb"\u0000", b"")))


def asking_for_a_summary(patch):
    before_sending = Session.before_sending

    async def with_summary(session):
        incoming, prompt = session.job.incoming, replace(session.prompt, messages=[Message("user", "Summarise.")])
        body = incoming.dialect.body(incoming.request, prompt, 50, {})
        async with session.model.generate(incoming.dialect.path, body, "", stream=True) as reply:
            await reply.read()
        await before_sending(session)

    patch(Session, "before_sending", with_summary)


@changing_the_request
def adding_to_the_system_prompt(request, prompt):
    wire = tuple(part.replace(b"small steps", b"small steps, with recall") for part in prompt.header.wire)
    return request, replace(prompt, header=replace(prompt.header, wire=wire))


def truncating(patch):
    patch(stubs, "stub", lambda artifact, *_: artifact.content[:50])


@changing_the_request
def shortening_calls(request, prompt):
    def shortened(message):
        return message.but(calls=tuple(replace(call, arguments='{"path": "…"}') for call in message.calls))

    return request, replace(prompt, messages=[shortened(one) if one.calls else one for one in prompt.messages])


def ignoring_the_key(patch):
    root = Scope.root.fget
    patch(Scope, "root", property(lambda scope: root(replace(scope, owner=""))))


@changing_the_request
def dropping_unknown_fields(request, prompt):
    return replace(request, fields={k: v for k, v in request.fields.items() if k not in checks.UNKNOWN}), prompt


@pytest.mark.parametrize(
    ("spoil", "check", "complaint"),
    [
        (never_continuing, checks.it_fits, "were sent to a window|the reply was left"),
        (stamping_the_first_message, checks.the_view_only_grows, "rewr[io]t"),
        (storing_no_artifacts, checks.nothing_is_lost, "cited and not yet stored"),
        (storing_no_odd_bytes, checks.nothing_is_lost, "the store has m"),
        (asking_for_a_summary, checks.no_inference, "the model was asked"),
        (adding_to_the_system_prompt, checks.the_header_is_left_alone, "the system prompt changed"),
        (truncating, checks.nothing_is_cut_silently, "was cut, and nothing says so"),
        (ignoring_the_key, checks.it_sees_only_its_own_past, "came from another conversation"),
        (dropping_unknown_fields, checks.the_unknown_passes_through, "the server missed a field"),
        (shortening_calls, truth.calls_are_as_made, "the model never called"),
    ],
    ids=["fits", "grows", "cited", "exact", "inference", "header", "cut", "own past", "unknown", "calls"],
)
def test_a_broken_invariant_is_caught(store, monkeypatch, spoil, check, complaint):
    spoil(monkeypatch.setattr)
    with closing(World(store, "chat", "llama", 4096, has_tools=True)) as world:
        world.checks = [check]
        with pytest.raises(checks.BrokenError, match=complaint):
            for _ in range(10):
                for event in (World.step, World.step, World.step, World.step, World.borrow_history):
                    event(world)


def believing_any_summary(patch):
    patch(compactions._Evidence, "earlier", lambda _, writers: min(writers))


def asking_for_no_token(patch):
    patch(Access, "require", lambda *_: None)


def writing_for_all_to_read(patch):
    write = Store.write_files

    def shared(store, contents):
        write(store, contents)
        for path in contents:
            (store.root / path).chmod(0o644)

    patch(Store, "write_files", shared)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (believing_any_summary, "came from another conversation"),
        (asking_for_no_token, "another program got 200"),
        pytest.param(
            writing_for_all_to_read,
            "another account may open",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits"),
        ),
    ],
)
def test_a_leak_is_caught(store, monkeypatch, spoil, complaint):
    spoil(monkeypatch.setattr)
    with closing(World(store, "chat", "llama", 4096, has_tools=True)) as world:
        world.checks = [privacy.the_archive_is_its_owners]
        with pytest.raises(checks.BrokenError, match=complaint):
            world.paste_summary()


def showing_the_first_version(patch):
    patch(likeness, "reads_the_same", lambda *_: True)


def keeping_stale_entries(patch):
    patch(staleness, "refreshed", lambda view, _: staleness.Refreshed(view))


def never_aligning(patch):
    patch(alignment, "align", lambda *_: None)


@pytest.mark.parametrize(
    ("spoil", "habit", "complaint"),
    [
        (showing_the_first_version, "counter", "was not sent|the model is told"),
        (keeping_stale_entries, "metadata", "only an earlier request sent"),
        (keeping_stale_entries, "counter", "the model is told"),
        (truncating, "note", "not marked as shortened"),
        (never_aligning, "last 3", "became another conversation"),
    ],
)
def test_a_falsehood_about_a_changing_history_is_caught(store, monkeypatch, spoil, habit, complaint):
    spoil(monkeypatch.setattr)
    with closing(ChangingWorld(store, "chat", "llama", 4096, has_tools=True)) as world:
        world.checks, world.talk.habit = [truth.messages_are_as_sent, it_is_one_conversation], HABITS[habit]
        with pytest.raises(checks.BrokenError, match=complaint):
            for _ in range(40):
                world.step()
