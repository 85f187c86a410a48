"""The hidden tool. Every answer is bounded and says how to get the rest, so that every byte can be reached."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Tool
from chapters.errors import ChaptersError
from chapters.recall import access, files, finding, ranges, references
from chapters.recall.arguments import lookup_in, meant_by, split_lines
from chapters.recall.finding import Source
from chapters.recall.references import Past, Target
from chapters.search.ranking import LONGEST_QUERY, Hit, hit_line, is_regex
from chapters.search.results import Result
from chapters.store import frontmatter, links
from chapters.window import wording
from chapters.window.context import TokenCounter
from chapters.window.outline import outline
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
            "ref": {"type": "string", "description": "What to open: c3, m41, m41-m57, an id or a file path"},
            "lines": {"type": "string", "description": "Which lines of ref, such as 120-180"},
        },
    },
)

_MOST_ELSEWHERE = 12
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
        """Answer a model's call as it was meant. Raises ChaptersError if that cannot be told."""
        if arguments is None:
            raise ChaptersError('The arguments are a JSON object with any of "query", "ref" and "lines".')
        lookup = lookup_in(arguments)
        return self.answer(lookup.query, lookup.ref, lookup.lines)

    def answer(self, query: str = "", ref: str = "", lines: str = "") -> str:
        if lines and not (query or ref):
            raise ChaptersError('"lines" needs a "ref" to take them from, such as ref="m41", lines="1-50".')
        if not ref:
            return self._search(query) if query else self._indexes()
        try:
            past, target = access.locate(self.past, ref)
        except ChaptersError as mistake:
            return self._loosely(query, ref, lines, mistake)
        return self._within(past, target, query, lines)

    @property
    def _body(self) -> int:
        return max(self.tokens - _FRAME, 20)

    def _less(self, text: str) -> "Recall":
        return replace(self, tokens=self.tokens - self.counter.text(text))

    def _loosely(self, query: str, ref: str, lines: str, mistake: ChaptersError) -> str:
        """Answer for a ref that leads nowhere as it stands. It may be a path, a loose ref or words to search for."""
        bare, own_lines = split_lines(ref)
        lines = lines or own_lines
        wanted = ranges.parse_lines(lines)
        file = files.find(self.past, bare, wanted.first if wanted else None)
        if file:
            return self._within(self.past, file, query, lines)
        is_proper = references.numbered(ref) or references.artifact_prefix(ref)
        refs = [] if is_proper else [each for each in meant_by(bare) if self._exists(each)]
        if refs:
            notes = [wording.TAKEN_AS.format(ref=each) if len(refs) == 1 else f"[{each}]" for each in refs]
            share = replace(self, tokens=self.tokens // len(refs))._less(notes[0])
            return "\n".join(
                f"{note}\n{share.answer(query, each, lines)}" for note, each in zip(notes, refs, strict=True)
            )
        words = query or ("" if is_proper or len(ref) > LONGEST_QUERY or is_regex(ref) else ref)
        hits = self._find(access.documents(self.past), words) if words else []
        if not (query or finding.coverage(hits, words) == 1):
            raise mistake
        note = wording.SEARCHED_INSTEAD.format(mistake=mistake)
        return f"{note}\n{self._less(note)._search(words)}"

    def _exists(self, ref: str) -> bool:
        span = references.numbered(ref)
        count = len(self.past.chapters if span and span.kind == "c" else self.past.history.messages)
        return span is not None and 1 <= span.first <= min(span.last, count)

    def _within(self, past: Past, target: Target | None, query: str, lines: str) -> str:
        """Answer for a target in `past`, or for all of that conversation if there is none."""
        there = replace(self, past=past)
        if target is None:
            return there._matches(self._find(finding.messages_in(past), query)) if query else there._index()
        target, there = _without_frontmatter(target), there._less(target.warning)
        if not ranges.parse_lines(lines):  # such as "all"
            lines = ""
        # A small model fills in every argument, so lines that do not hold what it is looking for were only a guess.
        if query and not (lines and self._lines_match(past, target, query, lines)):
            return self._search_within(past, target, query)
        return "\n".join(filter(None, (target.warning, there._lines(target, lines) if lines else there._open(target))))

    def _lines_match(self, past: Past, target: Target, query: str, lines: str) -> bool:
        try:
            text = target.span(past, lines).text
        except ChaptersError:
            return False
        return finding.coverage(self._find([(Source(target.ref), text)], query), query) == 1

    def _search_within(self, past: Past, target: Target, query: str) -> str:
        """Search a target, and then everywhere if that finds nothing or only some of the words."""
        padded = "\n" * (target.first_line - 1) + (target.file or "")
        documents = (
            finding.messages_in(past, target.first, target.last) if target.first else [(Source(target.ref), padded)]
        )
        inside = self._find(documents, query)
        found = finding.coverage(inside, query)
        anywhere = self._find(access.documents(self.past), query) if found < 1 else []
        if not inside:
            note = wording.LOOKED_EVERYWHERE.format(ref=target.ref)
            return f"{note}\n{self._less(note)._search(query, anywhere)}"
        if finding.coverage(anywhere, query) <= found:
            return "\n".join(filter(None, (target.warning, self._less(target.warning)._matches(inside))))
        weaker = [
            wording.WEAKER_WITHIN.format(ref=target.ref),
            *self._fitting([*map(hit_line, inside[:3])], self._body // 4),
        ]
        notes = wording.BETTER_ELSEWHERE.format(ref=target.ref), "\n".join(weaker)
        return "\n".join([notes[0], self._less("".join(notes))._matches(anywhere), notes[1]])

    def _find(self, documents: Iterable[finding.Document], query: str) -> list[Hit[Source]]:
        return finding.search(documents, query, finding.question_in(self.past))

    def _search(self, query: str, own: list[Hit[Source]] | None = None) -> str:
        """Search the conversation and then its project, whose hits keep a share however many the first has."""
        own = self._find(access.documents(self.past), query) if own is None else own
        lines = [
            line for result in access.elsewhere(self.past, query, _MOST_ELSEWHERE) for line in _result_lines(result)
        ]
        if not lines:
            only_asked = not own and finding.search([(Source(""), finding.question_in(self.past))], query, "")
            return wording.ONLY_THE_QUESTION if only_asked else self._matches(own)
        heading = wording.FROM_THE_PROJECT.format(project=self.past.history.scope.project)
        others = "\n".join([heading, *self._fitting(lines, self._body // 2 if own else self._body)])
        return f"{self._less(others)._matches(own)}\n{others}" if own else others

    def _fitting(self, lines: list[str], tokens: int) -> list[str]:
        return self.counter.take(lines, tokens) or [self.counter.clip(lines[0], tokens)]

    def _matches(self, hits: list[Hit[Source]]) -> str:
        if not hits:
            return wording.NOTHING_MATCHES
        shown = self._fitting([hit_line(hit) for hit in hits], self._body)
        more = (
            "There may be more: narrow the query. " if len(shown) < len(hits) or len(hits) == finding.MOST_HITS else ""
        )
        best = hits[0]
        around = f"{best.line}:{best.column}" if best.column else f"{max(1, best.line - 10)}-{best.line + 10}"
        return "\n".join([*shown, f'[{more}To read around a match: ref="{best.source}", lines="{around}".]'])

    def _indexes(self) -> str:
        """Return the conversation's index, and then those of the ones that it goes on from."""
        names = links.linked(self.past.store, self.past.history)
        opened = max(0, min(len(names), self.tokens // _LEAST_INDEX - 1))
        rest = wording.ALSO_GOES_ON_FROM.format(names=", ".join(names[opened:][:10])) if names[opened:] else ""
        project = self.past.history.scope.project
        if project:
            rest = f"{rest}\n[A query also searches the rest of the project {project}.]".lstrip()
        tokens = self._less(rest).tokens // (opened + 1)
        parts = [replace(self, tokens=tokens)._index()]
        for past in islice(access.linked(self.past), opened):
            heading = wording.EARLIER_CONVERSATION.format(name=past.history.conversation)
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
            return text or wording.IS_EMPTY.format(ref=target.ref)
        if target.last > target.first:
            return self._contents(target)
        marks = outline(text, target.ref, self._body * 2 // 3, self.counter, target.first_line)
        return "\n".join([*marks, self._less("\n".join(marks))._lines(target, "1-")])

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
        return "\n".join([*shown, wording.OPEN_ONE.format(ref=target.ref, rest=rest)])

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
        return f"[{target.ref}, {where}]\n{shown}" + (f"\n{wording.GOES_ON.format(lines=rest)}" if rest else "")


def _result_lines(result: Result) -> list[str]:
    """Return a result's best lines, the first of them with where and when."""
    location = result.hits[0].source
    where = (
        f"machine {location.machine}" if location.machine else "another conversation" if location.name else "the rules"
    )
    first, *others = map(hit_line, result.hits[:3])
    about = f"{result.ref}, from {where}" if others else f"From {where}"
    return [f"{about}, {time.strftime('%Y-%m-%d', time.localtime(result.time))}:\n{first}", *others]


def _without_frontmatter(target: Target) -> Target:
    """Return a chapter from its first message on. What comes before is for programs, and can fill a small answer."""
    if not (target.chapters and target.file):
        return target
    return replace(target, file=codec.decode(frontmatter.split(codec.encode(target.file))[1]))
