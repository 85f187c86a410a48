"""The hidden tool. Every answer is bounded and says how to get the rest, so that every byte can be reached."""

import time
from dataclasses import dataclass, replace
from itertools import islice

from chapters.codec import Json
from chapters.conversation.message import Tool
from chapters.errors import ChaptersError
from chapters.recall import access
from chapters.recall.references import Past, Target
from chapters.search.ranking import Hit, hit_line, search
from chapters.search.results import Result
from chapters.store import links
from chapters.window.context import TokenCounter
from chapters.window.outline import outline, spread
from chapters.window.segmentation import one_line
from chapters.window.toc import chapter_line
from chapters.window.view import Chapter
from chapters.window.wording import RECALL_TOOL

TOOL = Tool(
    RECALL_TOOL,
    "Look up the exact text of this conversation's archived messages and stored results. Use it rather than guess "
    "or run a command again. With no arguments it lists the archive.",
    {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "Words, an identifier or /regex/ to find; within ref if given"},
            "ref": {"type": "string", "description": "What to open: c3, m41, m41-m57 or an artifact id"},
            "lines": {"type": "string", "description": "Which lines of ref, such as 120-180"},
        },
    },
)

_MOST_HITS, _MOST_ELSEWHERE = 30, 12
_LEAST_INDEX = 200  # tokens
_FRAME = 60  # tokens kept for an answer's first and last lines


@dataclass(frozen=True)
class Recall:
    """The recall tool for one conversation. Its answers are of about `tokens` at most."""

    past: Past
    counter: TokenCounter
    tokens: int

    def answer_call(self, arguments: Json | None) -> str:
        """Answer a model's call. A mistake in it gets an answer that says what would be right."""
        try:
            return self.call(arguments)
        except ChaptersError as error:
            return str(error)

    def call(self, arguments: Json | None) -> str:
        if arguments is None or arguments.keys() - {"query", "ref", "lines"}:
            raise ChaptersError('The arguments are a JSON object with any of "query", "ref" and "lines".')
        return self.answer(**{name: _as_text(value) for name, value in arguments.items()})

    def answer(self, query: str = "", ref: str = "", lines: str = "") -> str:
        if ref:
            past, target = access.locate(self.past, ref)
            return replace(self, past=past)._within(target, query, lines)
        if lines and not query:
            raise ChaptersError('"lines" needs a "ref" to take them from, such as ref="m41", lines="1-50".')
        return self._search(query) if query else self._indexes()

    @property
    def _body(self) -> int:
        return max(self.tokens - _FRAME, 20)

    def _less(self, text: str) -> "Recall":
        return replace(self, tokens=self.tokens - self.counter.text(text))

    def _within(self, target: Target | None, query: str, lines: str) -> str:
        if target is None:
            return self._matches(search(self.past.documents(), query, _MOST_HITS)) if query else self._index()
        if lines:
            answer = self._lines(target, lines)
        elif query:
            answer = self._matches(search(target.documents(self.past), query, _MOST_HITS))
        else:
            answer = self._open(target)
        return "\n".join(filter(None, (target.warning, answer)))

    def _search(self, query: str) -> str:
        """Search the conversation and then its project, whose hits keep a share however many the first has."""
        own = search(access.documents(self.past), query, _MOST_HITS)
        lines = [
            line for result in access.elsewhere(self.past, query, _MOST_ELSEWHERE) for line in _result_lines(result)
        ]
        if not lines:
            return self._matches(own)
        heading = f"[From elsewhere in the project {self.past.history.scope.project}, redacted. Open one by its ref.]"
        others = "\n".join([heading, *self._fitting(lines, self._body // 2 if own else self._body)])
        return f"{self._less(others)._matches(own)}\n{others}" if own else others

    def _fitting(self, lines: list[str], tokens: int) -> list[str]:
        return self.counter.take(lines, tokens) or [self.counter.clip(lines[0], tokens)]

    def _matches(self, hits: list[Hit[str]]) -> str:
        if not hits:
            return "Nothing matches. Try fewer or other words, or a /regex/."
        shown = self._fitting([hit_line(hit) for hit in hits], self._body)
        more = "There may be more: narrow the query. " if len(shown) < len(hits) or len(hits) == _MOST_HITS else ""
        best = hits[0]
        around = f"{best.line}:{best.column}" if best.column else f"{max(1, best.line - 10)}-{best.line + 10}"
        return "\n".join([*shown, f'[{more}To read around a match: ref="{best.source}", lines="{around}".]'])

    def _indexes(self) -> str:
        """Return the conversation's index, and then those of the ones that it goes on from."""
        names = links.linked(self.past.store, self.past.history)
        opened = max(0, min(len(names), self.tokens // _LEAST_INDEX - 1))
        rest = f"[It also goes on from {', '.join(names[opened:][:10])}. Each is a ref.]" if names[opened:] else ""
        project = self.past.history.scope.project
        if project:
            rest = f"{rest}\n[A query also searches the rest of the project {project}.]".lstrip()
        tokens = self._less(rest).tokens // (opened + 1)
        parts = [replace(self, tokens=tokens)._index()]
        for past in islice(access.linked(self.past), opened):
            heading = f"[Earlier, in {past.history.conversation}, which this conversation goes on from:]"
            parts += [heading, Recall(past, self.counter, tokens)._less(heading)._index()]
        return "\n".join(filter(None, [*parts, rest]))

    def _index(self) -> str:
        chapters, count, prefix = self.past.chapters, len(self.past.history.messages), self.past.prefix
        if not chapters:
            return f"There are no chapters yet.\n{self._contents(Target(f'{prefix}m1-m{count}', 1, count))}"
        # A conversation's own later messages are in its view. Another one's are not.
        has_later = prefix and chapters[-1].last < count
        later = f"\n[{prefix}m{chapters[-1].last + 1}-m{count} came after.]" if has_later else ""
        whole = Target(f"{prefix}c1-c{len(chapters)}", 1, chapters[-1].last, chapters)
        return self._less(later)._contents(whole, by_chapter=True) + later

    def _open(self, target: Target) -> str:
        if len(target.chapters) > 1:
            return self._contents(target, by_chapter=True)
        text = target.text(self.past)
        if self.counter.text(text) <= self._body:
            return text or f"[{target.ref} is empty.]"
        if target.last > target.first:
            return self._contents(target)
        marks = self.counter.take(spread(outline(text), self._body // 20), self._body * 2 // 3)
        opening = self._less("\n".join(marks))._lines(target, "1-")
        return "\n".join([f"[Outline of {target.ref}, by line number]", *marks, opening]) if marks else opening

    def _contents(self, target: Target, by_chapter: bool = False) -> str:
        """One line for each chapter or message of a range."""
        if by_chapter:
            kind, start, end = "c", target.chapters[0].number, target.chapters[-1].number
            lines = (self._chapter(chapter, len(target.chapters) < 12) for chapter in target.chapters)
        else:
            kind, start, end = "m", target.first, target.last
            lines = (self._summary(number) for number in range(start, end + 1))
        shown = self.counter.take(lines, self._body)
        following = f"{self.past.prefix}{kind}{start + len(shown)}-{kind}{end}"
        rest = f' The list goes on with ref="{following}".' if start + len(shown) <= end else ""
        return "\n".join([*shown, f"[Open one by its ref, or search {target.ref} with query.{rest}]"])

    def _chapter(self, chapter: Chapter, at_length: bool) -> str:
        labels = self.past.labels(chapter)
        title = labels.marked("title")
        if at_length and labels.summary:
            title = f"{labels.title}: {one_line(labels.summary, 200)} (model-written)"
        lists = labels.topics, labels.changed, labels.read, labels.commands, labels.errors
        shown = Chapter(chapter.id, chapter.number, chapter.first, chapter.last, "", chapter.tokens, title, *lists)
        return self.past.prefix + chapter_line(shown, 2 if at_length else 1)

    def _summary(self, number: int) -> str:
        role, text = self.past.history.messages[number - 1].role, self.past.document(number)
        return f"{self.past.prefix}m{number} {role}, lines 1-{text.count(chr(10)) + 1}: {one_line(text, 70)}"

    def _lines(self, target: Target, wanted: str) -> str:
        span = target.span(self.past, wanted)
        text, first, last, column = span.text, span.first, span.last, span.column
        shown = self.counter.clip(text, self._body)
        rest = ""
        if len(shown) < len(text):
            if "\n" in shown:
                shown = shown.rpartition("\n")[0]
                rest = f"{first + shown.count(chr(10)) + 1}-{last}"
            else:
                rest = f"{first}:{column + len(shown)}-{last}"
        where = f"lines {first}-{first + shown.count(chr(10))} of {span.total}" + (
            f", from character {column}" if column else ""
        )
        return f"[{target.ref}, {where}]\n{shown}" + (f'\n[It goes on with lines="{rest}".]' if rest else "")


def _result_lines(result: Result) -> list[str]:
    """Return a result's best lines, the first of them with where and when."""
    location = result.hits[0].source
    where = (
        f"machine {location.machine}" if location.machine else "another conversation" if location.name else "the rules"
    )
    first, *others = map(hit_line, result.hits[:3])
    about = f"{result.ref}, from {where}" if others else f"From {where}"
    return [f"{about}, {time.strftime('%Y-%m-%d', time.localtime(result.time))}:\n{first}", *others]


def _as_text(value: object) -> str:
    """Return an argument as text. Models also write lines as a number or as a pair of them."""
    return "-".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value).strip()
