"""What the model is told beside the history. It goes inside the newest message, once."""

from chapters.engine.engine import Job
from chapters.recall.documents import passages_beside
from chapters.recall.excerpts import excerpts_for
from chapters.recall.references import Past
from chapters.window import header
from chapters.window.context import Context
from chapters.window.stubs import with_note
from chapters.window.view import View


def with_the_time(view: View, job: Job, context: Context) -> View:
    """Say what the clocks now read that the view shows as they were, in its header or its TOC."""
    notes = header.clock_notice(view, job.incoming.request.header), job.readings
    if not (any(notes) and view.entries) or context.messages[-1].from_model:
        return view
    return with_note(view, "\n".join(filter(None, notes)), context)


def may_be_due(view: View, job: Job, context: Context) -> bool:
    """Whether `with_notes` can have anything to add. Most requests only bring a tool's result."""
    return bool(job.changes) or view.entries[-1].message(context.messages).role in ("user", "system")


def with_notes(view: View, job: Job, past: Past, has_continued: bool, context: Context) -> View:
    """The addons' notes, and the archived text that matches what the user has just asked. This blocks."""
    notes = [
        *(note for change in job.changes for note in change.notes(context, has_continued)),
        passages_beside(view, context),
        excerpts_for(past, view, context) if context.messages[-1].in_user_role else "",
    ]
    return with_note(view, "\n\n".join(filter(None, notes)), context)
