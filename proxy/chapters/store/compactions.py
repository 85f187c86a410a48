"""Knowing which conversation a history was compacted from.

A summary proves nothing, since anyone may paste one. The history must hold a summary that the proxy relayed, have the
system prompt of the conversation that was summarised, and show one more thing that a paste does not:

- it keeps a tool result of that conversation, call id and all; or
- a known harness asked for the summary in its own words, and hands it over in its own words.
"""

import json
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import islice

from chapters import codec
from chapters.conversation import compaction
from chapters.conversation.identity import History
from chapters.conversation.message import Message, PromptHeader
from chapters.store import blobs, catalog, lineage
from chapters.store.database import Store

_ASKS_FOR_SUMMARY = re.compile(r"summar|compact|state_snapshot|checkpoint", re.I)
_ENDS = 8000  # characters at each end of a message where a harness puts its instruction
_LEAST_SUMMARY, _LARGEST_SUMMARY = 120, 200_000  # characters
_RECENT = 20  # summaries or conversations; a compaction follows its summary at once
_QUOTABLE = 400  # of a conversation's last messages


@dataclass(frozen=True)
class Compaction:
    """That message `number` holds a summary of the conversation `earlier`."""

    number: int
    earlier: str


def note_summary(store: Store, history: History, reply: Message) -> None:
    """Remember `reply` if it answers a request for a summary."""
    asked = history.messages[-1]
    if reply.calls or asked.role != "user" or len(reply.text) < _LEAST_SUMMARY:
        return
    if _ASKS_FOR_SUMMARY.search(asked.text[:_ENDS] + asked.text[-_ENDS:]):
        kept = reply.text.rpartition("</analysis>")[2]  # harnesses drop the part where the model thinks aloud
        with store.transaction_for(history.conversation) as connection:
            row = [history.scope.root, history.conversation, json.dumps(_lines(store, kept))]
            connection.execute("INSERT INTO summaries VALUES (?, ?, ?)", row)


def find(store: Store, history: History, system_prompt: str, first: int, only_recent: bool = True) -> Compaction | None:
    """The compaction among the messages from `first` on, which one request has brought."""
    new = list(enumerate(history.messages[first - 1 : first + 99], first))
    if only_recent and not any(message.role == "user" for _, message in new):
        return None
    limit = _RECENT if only_recent else -1
    query = "SELECT * FROM summaries WHERE scope = ? AND conversation != ? ORDER BY rowid DESC LIMIT ?"
    summaries = store.all(query, [history.scope.root, history.conversation, limit])
    for number, message in new if summaries else ():
        if message.role == "tool" or not _LEAST_SUMMARY <= len(message.text) <= _LARGEST_SUMMARY:
            continue
        if message.from_model and any(earlier.from_model for earlier in islice(history.messages, number - 1)):
            continue  # a reply among others, as in a copy of the conversation that was edited further up
        lines = _lines(store, message.text).keys()
        writers = {row["conversation"] for row in summaries if _holds(lines, json.loads(row["lines"]))}
        earlier = _Evidence(store, history, system_prompt, number).earlier(writers) if writers else None
        if earlier:
            return Compaction(number, earlier)
    return None


def system_prompt_of(store: Store, header: str) -> str:
    """The text of the header that a view names."""
    return PromptHeader.unpacked(blobs.get(store, header)).text


@dataclass(frozen=True)
class _Evidence:
    """What there is to say that the summary in message `number` of `history` is the harness's own."""

    store: Store
    history: History
    system_prompt: str
    number: int

    def earlier(self, writers: Set[str]) -> str | None:
        """The one conversation that the evidence points to. `writers` are those in which the summary was written."""
        asking = [lineage.load(self.store, name) for name in writers]
        # A harness that flattened the history to have it summarised may have cut it, so the original comes first.
        originals = {name for name in self._holders() if any(self._is_summarised(name, ask) for ask in asking)}
        if len(originals) == 1:
            return originals.pop()
        proven = [ask for ask in asking if self._has_harness_words(ask) or ask.conversation in originals]
        return proven[0].conversation if len(proven) == 1 else None

    def _holders(self) -> list[str]:
        """The conversations that have the very result that the harness kept after its summary.

        One that has the summary's message too was not compacted into this history, but copied and edited.
        """
        result = compaction.kept_result(self.history.messages, self.number)
        having = """EXISTS (SELECT 1 FROM messages
            WHERE conversation = c.id AND digest = (SELECT digest FROM messages WHERE key = ?))"""
        keys = self.history.keys
        return self._others(f"{having} AND NOT {having}", keys[result - 1], keys[self.number - 1]) if result else []

    def _has_harness_words(self, ask: History) -> bool:
        if not compaction.is_framed(self.history.messages, self.number):
            return False
        asked = [_last_words(ask), *self._system_prompts("c.id = ?", ask.conversation)]
        if not any(map(compaction.is_harness_request, asked)):
            return False
        before = self._others("c.created <= (SELECT created FROM conversations WHERE id = ?)", ask.conversation)
        return any(self._is_summarised(name, ask) for name in before)

    def _is_summarised(self, name: str, ask: History) -> bool:
        """Whether `name` is a conversation of this same agent, and the one that `ask` had summarised."""
        root = catalog.root_of(self.store, name)
        prompts = self._system_prompts("c.root = ?", root)
        if not any(compaction.is_same_agent(self.system_prompt, prompt) for prompt in prompts):
            return False
        if root == catalog.root_of(self.store, ask.conversation):
            return True
        return compaction.quotes(_last_words(ask), lineage.load(self.store, name).messages[-_QUOTABLE:])

    def _others(self, condition: str, *values: object) -> list[str]:
        """The scope's other conversations that meet a condition, the most recently active first."""
        scope = self.history.scope
        query = f"""SELECT id FROM conversations c WHERE (owner, project, dialect) = (?, ?, ?) AND id != ?
            AND {condition} ORDER BY updated DESC LIMIT {_RECENT}"""
        own = [scope.owner, scope.project, scope.dialect, self.history.conversation]
        return [row["id"] for row in self.store.all(query, [*own, *values])]

    def _system_prompts(self, condition: str, value: object) -> Iterator[str]:
        """The latest system prompts of the conversations that meet a condition, bar the history's own."""
        query = f"""SELECT header FROM conversations c JOIN views v ON v.conversation = c.id
            WHERE {condition} AND c.id != ? GROUP BY header ORDER BY max(v.id) DESC LIMIT {_RECENT}"""
        rows = self.store.all(query, [value, self.history.conversation])
        return (system_prompt_of(self.store, row["header"]) for row in rows)


def _last_words(history: History) -> str:
    return "\n".join(message.text for message in history.messages[-3:] if message.in_user_role)


def _holds(lines: Set[str], summary: dict[str, int]) -> bool:
    found = sum(length for line, length in summary.items() if line in lines)
    return found >= max(_LEAST_SUMMARY / 2, 0.8 * sum(summary.values()))


def _lines(store: Store, text: str) -> dict[str, int]:
    lines = (line.strip() for line in re.sub(r"</?[\w-]+>", "\n", text).split("\n"))
    return {codec.sha256(codec.encode(store.salt + line))[:12]: len(line) for line in lines if len(line) >= 20}
