"""Histories, and what a continuation makes of them."""

from itertools import count

from chapters.conversation.message import PromptHeader
from chapters.window.admission import admit
from chapters.window.continuation import continued
from chapters.window.view import View
from tests.support.chat import call, log_text, result, says
from tests.window.support import context_of

_IDS = count()


def did(tool, output="Done.", words=None, **arguments):
    """One step: a call and its result."""
    name = f"call{next(_IDS):05}"
    return [says(words, call(name, tool, **arguments)), result(name, output)]


def busywork(many, words="Now let me look at part {}."):
    """Steps that teach nothing, enough of which push everything before them out of the trail."""
    return [m for n in range(many) for m in did("bash", log_text(n, 30), words.format(n), command=f"cat part{n}.log")]


def after_continuing(history, depth=0, **options):
    """The messages that the model reads. The first is the TOC."""
    context = context_of(history, **options)
    return continued(admit(View(PromptHeader()), context), (), depth, context).messages(context.messages)


def text_after(history, **options):
    return "\n".join(message.document for message in after_continuing(history, **options))


def section(history, heading, **options):
    toc = after_continuing(history, **options)[0].text
    return toc.partition(f"### {heading}")[2].partition("\n\n### ")[0]
