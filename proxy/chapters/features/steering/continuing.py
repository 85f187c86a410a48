"""The commands that show a conversation's size, continue it now, or resume another."""

import hashlib
from dataclasses import replace

from chapters.errors import ChaptersError
from chapters.features.steering import notes, plan, ranges
from chapters.features.steering.context import CommandContext
from chapters.features.steering.plan import Planned
from chapters.features.steering.state import Continue, Outcome, Resume
from chapters.store import catalog, chapters, links
from chapters.window import meter, segmentation, toc
from chapters.window.continuation import continued
from chapters.window.view import Chapter

_NOTE_SHARE = 8  # a handoff note may take one part in this many of the room


def status(context: CommandContext) -> Outcome:
    written = context.archived
    data: dict[str, object] = {"conversation": context.history.conversation, "messages": context.count}
    lines = [f"Conversation {context.history.conversation}: {context.count:,} messages, {len(written)} chapters."]
    if context.window:
        tokens, limit = meter.measure(context.view, context.window_context).tokens, context.window_context.budget.limit
        data |= {"tokens": tokens, "limit": limit, "window": context.window}
        lines.append(
            f"The view is about {tokens:,} tokens of {context.window:,}, and continues by itself at {limit:,}."
        )
    if context.state.active:
        lines.append(f"Active thread: {notes.thread_line(context.state.thread(context.state.active))}")
    return Outcome("\n".join(lines), data | {"chapters": len(written), "active": context.state.active})


def segment(context: CommandContext) -> Outcome:
    known = context.archived
    proposed = segmentation.new_chapters(known, _end(context), context.window_context)[len(known) :]
    described = [_described(chapter, context) for chapter in proposed]
    lines = []
    for chapter in proposed:
        sizes = ", ".join(f"m{number} {tokens:,}" for number, tokens in _results(chapter, context).items())
        lines += [toc.chapter_line(chapter), *([f"  results, in tokens: {sizes}"] if sizes else [])]
    how = 'Accept with `continue [NOTE]`, or give your own: `continue chapter="m1-m9 Title" chapter=... inline=m4`.'
    return Outcome("\n".join([*lines, how]), {"chapters": described, "note": context.state.handoff})


def continue_(context: CommandContext, note: str = "", chapter: str = "", inline: str = "") -> Outcome:
    """Archive the finished steps, so that the next request starts from the TOC.

    `chapter` has one `RANGE TITLE | SUMMARY` a line. `inline` names results to keep inside their chapters.
    """
    window_context, known = context.window_context, context.archived
    size, most = window_context.counter.text(note), window_context.budget.room // _NOTE_SHARE
    if size > most:
        raise ChaptersError(f"The note is about {size:,} tokens, and this window leaves {most:,} for one. Shorten it.")
    kept_inline = _inline_results(context, inline)
    archived = list(known)
    for each in _chosen(context, chapter):
        made = segmentation.describe(archived[-1] if archived else None, each.first, each.last, window_context)
        archived.append(_edited(made, each, tuple(sorted(n for n in kept_inline if each.first <= n <= each.last))))
    chapters.save(context.store, context.history, archived)

    brief = notes.brief_for(context.store, context.history, window_context)
    briefed = replace(window_context, brief=replace(brief, handoff=note))
    before = meter.measure(context.view, window_context).tokens
    after = meter.measure(continued(context.view, archived, 0, briefed), briefed).tokens
    new = archived[len(known) :]
    files = {str(context.store.root / each.path): chapters.file_sha(context.store, each) for each in new}
    lines = [
        f"Archived m{new[0].first}-m{new[-1].last}. The next request starts from the table of contents: about "
        f"{before:,} tokens before, {after:,} after.",
        *(f"{path}  sha256 {sha}" for path, sha in files.items()),
    ]
    data: dict[str, object] = {"before": before, "after": after, "files": files}
    data["chapters"] = [{"first": each.first, "last": each.last, "title": each.title} for each in new]
    return Outcome("\n".join(lines), data, context.state.but(handoff=note), (Continue(archived[-1].id),), changes=True)


def resume(context: CommandContext, conversation: str) -> Outcome:
    scope = context.history.scope
    if context.asker == "owner":
        conversation = catalog.find(context.store, conversation).id
    earlier = catalog.in_scope(context.store, conversation, scope)
    if earlier is None or earlier.id == context.history.conversation:
        raise ChaptersError(
            f"There is no other conversation {conversation[:64]!r} under this API key and project.", 404
        )
    links.link(context.store, context.history, context.count, conversation)
    receipt = f"Resuming {conversation} ({earlier.title}). Its table of contents goes with your next message."
    return Outcome(receipt, {"resumed": conversation}, effects=(Resume(conversation),), changes=True)


def _end(context: CommandContext) -> int:
    if context.finished < _start(context):
        already = f" m1-m{context.archived[-1].last} is archived already." if context.archived else ""
        raise ChaptersError(f"There is nothing to archive: no step has finished since the last chapter.{already}")
    return context.finished


def _start(context: CommandContext) -> int:
    return context.archived[-1].last + 1 if context.archived else 1


def _inline_results(context: CommandContext, given: str) -> set[int]:
    """Return the numbers of the results that are to stay inside their chapters."""
    numbers = ranges.numbers(ranges.parse(given, context.count)) if given else set()
    others = ranges.of(n for n in numbers if context.history.messages[n - 1].role not in ("tool", "user"))
    if others:
        raise ChaptersError(f"Only results can stay inline, and these are none: {ranges.written(others)}.")
    archived = ranges.of(n for n in numbers if n < _start(context))
    if archived:
        raise ChaptersError(f"A chapter is never rewritten, and one holds {ranges.written(archived)} already.")
    return numbers


def _chosen(context: CommandContext, given: str) -> list[Planned]:
    """Return ranges that cover what is to be archived exactly once.

    A refusal names the chapter at fault before any other range, which is how the dashboard finds its row.
    """
    expected, end = _start(context), _end(context)
    chosen, with_rest = plan.parse(given, context.count)
    for first, last in ((each.first, each.last) for each in chosen):
        if last > end:
            raise ChaptersError(f"m{first}-m{last} goes past the last finished step, which ends at m{end}.")
        if first < expected:
            twice = ranges.written(((first, min(last, expected - 1)),))
            raise ChaptersError(f"m{first}-m{last} makes an overlap: {twice} would be archived twice.")
        if first > expected:
            raise ChaptersError(f"m{first}-m{last} follows a gap: {_left_out(expected, first - 1)}")
        context.require_whole_steps(first, last)
        expected = last + 1
    if expected > end:
        return chosen
    if not with_rest:
        raise ChaptersError(f"The chapters leave a gap: {_left_out(expected, end)} Add chapter=rest to archive it too.")
    return chosen + [Planned(first, last) for first, last in segmentation.ranges(expected, end, context.window_context)]


def _left_out(first: int, last: int) -> str:
    return f"{ranges.written(((first, last),))} is in none."


def _edited(chapter: Chapter, planned: Planned, inline: tuple[int, ...]) -> Chapter:
    """Return the chapter with the given labels. It gets a new id, since the computed one's file is never rewritten."""
    if not (planned.title or planned.summary or inline):
        return chapter
    identity = hashlib.sha256(ascii((chapter.id, planned.title, planned.summary, inline)).encode()).hexdigest()[:32]
    return replace(chapter, id=identity, title=planned.title or chapter.title, summary=planned.summary, inline=inline)


def _described(chapter: Chapter, context: CommandContext) -> dict[str, object]:
    results = [{"message": number, "tokens": tokens} for number, tokens in _results(chapter, context).items()]
    labels = {"title": chapter.title, "summary": toc.chapter_summary(chapter), "tokens": chapter.tokens}
    return {"first": chapter.first, "last": chapter.last, **labels, "results": results}


def _results(chapter: Chapter, context: CommandContext) -> dict[int, int]:
    """Each result's size as the tool gave it, however it appears in the view."""
    messages = enumerate(context.history.messages[chapter.first - 1 : chapter.last], chapter.first)
    return {
        number: context.window_context.counter.message(message)
        for number, message in messages
        if message.role == "tool"
    }
