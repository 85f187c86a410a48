"""The hidden tool. Every answer is bounded and says how to get the rest, so that every byte can be reached."""

from dataclasses import dataclass

from proxy.archive.references import Past, Target, resolve
from proxy.archive.search import Hit, hit_line, search
from proxy.codec import Json
from proxy.conversation.message import Tool
from proxy.errors import ChaptersError
from proxy.window.context import RECALL_TOOL, Ruler
from proxy.window.outline import outline, spread
from proxy.window.segmentation import one_line
from proxy.window.toc import chapter_line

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

_MOST_HITS = 30
_FRAME = 60  # tokens kept for an answer's first and last lines


@dataclass(frozen=True)
class Recall:
    """Answers of about `tokens` at most."""

    past: Past
    ruler: Ruler
    tokens: int

    def answer_call(self, arguments: Json | None) -> str:
        """For a model, which gets a mistake back as an answer that says what would be right."""
        if arguments is None or arguments.keys() - {"query", "ref", "lines"}:
            return 'The arguments are a JSON object with any of "query", "ref" and "lines", each a string.'
        try:
            return self.answer(**{name: _as_text(value) for name, value in arguments.items()})
        except ChaptersError as error:
            return str(error)

    def answer(self, query: str = "", ref: str = "", lines: str = "") -> str:
        if not ref:
            if lines and not query:
                raise ChaptersError('"lines" needs a "ref" to take them from, such as ref="m41", lines="1-50".')
            return self._matches(search(self.past.documents(), query, _MOST_HITS)) if query else self._index()
        target = resolve(self.past, ref)
        if lines:
            answer = self._lines(target, lines)
        elif query:
            answer = self._matches(search(target.documents(self.past), query, _MOST_HITS))
        else:
            answer = self._open(target)
        return "\n".join(filter(None, (target.warning, answer)))

    @property
    def _body(self) -> int:
        return max(self.tokens - _FRAME, 20)

    def _matches(self, hits: list[Hit[str]]) -> str:
        if not hits:
            return "Nothing matches. Try fewer or other words, or a /regex/."
        lines = [hit_line(hit) for hit in hits]
        shown = self.ruler.take(lines, self._body) or [self.ruler.clip(lines[0], self._body)]
        more = "There may be more: narrow the query. " if len(shown) < len(hits) or len(hits) == _MOST_HITS else ""
        around = (
            f"{hits[0].line}:{hits[0].column}" if hits[0].column else f"{max(1, hits[0].line - 10)}-{hits[0].line + 10}"
        )
        return "\n".join([*shown, f'[{more}To read around a match: ref="{hits[0].source}", lines="{around}".]'])

    def _index(self) -> str:
        chapters, count = self.past.chapters, len(self.past.history.messages)
        if not chapters:
            return f"There are no chapters yet.\n{self._contents(Target(f'm1-m{count}', 1, count))}"
        return self._contents(Target(f"c1-c{len(chapters)}", 1, chapters[-1].last, chapters), by_chapter=True)

    def _open(self, target: Target) -> str:
        if len(target.chapters) > 1:
            return self._contents(target, by_chapter=True)
        text = target.text(self.past)
        if self.ruler.text(text) <= self._body:
            return text or f"[{target.ref} is empty.]"
        if target.last > target.first:
            return self._contents(target)
        marks = self.ruler.take(spread(outline(text), self._body // 20), self._body * 2 // 3)
        opening = Recall(self.past, self.ruler, self.tokens - self.ruler.text("\n".join(marks)))._lines(target, "1-")
        return "\n".join([f"[Outline of {target.ref}, by line number]", *marks, opening]) if marks else opening

    def _contents(self, target: Target, by_chapter: bool = False) -> str:
        """One line for each chapter or message of a range."""
        if by_chapter:
            kind, start, end = "c", target.chapters[0].number, target.chapters[-1].number
            lines = (chapter_line(chapter, 2 if len(target.chapters) < 12 else 1) for chapter in target.chapters)
        else:
            kind, start, end = "m", target.first, target.last
            lines = (self._summary(number) for number in range(start, end + 1))
        shown = self.ruler.take(lines, self._body)
        rest = (
            f' The list goes on with ref="{kind}{start + len(shown)}-{kind}{end}".' if start + len(shown) <= end else ""
        )
        return "\n".join([*shown, f"[Open one by its ref, or search {target.ref} with query.{rest}]"])

    def _summary(self, number: int) -> str:
        message = self.past.history.messages[number - 1]
        text = message.document
        return f"m{number} {message.role}, lines 1-{text.count(chr(10)) + 1}: {one_line(text, 70)}"

    def _lines(self, target: Target, wanted: str) -> str:
        span = target.span(self.past, wanted)
        text, first, last, column = span.text, span.first, span.last, span.column
        shown = self.ruler.clip(text, self._body)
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


def _as_text(value: object) -> str:
    """Models also write lines as a number or as a pair of them."""
    return "-".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value).strip()
