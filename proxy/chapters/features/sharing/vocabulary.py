"""A project's topics, and merges of the ways in which one is spelled. A merge applies only once it is accepted here."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from chapters.errors import ChaptersError
from chapters.search import notes
from chapters.store.database import Store

_PLURAL = re.compile(r"(?<=...)(?:ies|y|es|e|(?<![su])s)$")
_LABELS = "SELECT * FROM notes WHERE project = ? AND labels IS NOT NULL"


@dataclass(frozen=True)
class Topic:
    """`model_written` counts those of its chapters in which a model chose it."""

    name: str
    chapters: int
    model_written: int
    spellings: list[str]


@dataclass(frozen=True)
class Proposal:
    """`origin` is the machine that accepted it, and is empty for one found in the corpus."""

    spelling: str
    topic: str
    origin: str = ""


@dataclass(frozen=True)
class Vocabulary:
    """`covered` of the `chapters` have a topic."""

    chapters: int
    covered: int
    topics: list[Topic]
    proposals: list[Proposal]


def survey(store: Store, project: str) -> Vocabulary:
    sum(notes.steps(store))
    merges = notes.merges(store, project)
    labelled = [notes.labels_in(row) for row in store.all(_LABELS, [project])]
    counts: Counter[str] = Counter()
    written: Counter[str] = Counter()
    for labels in labelled:
        counts.update(topics := {merges.get(topic, topic) for topic in labels.topics})
        written.update(topics if "topics" in labels.written else ())
    spellings = defaultdict(list)
    for spelling, topic in merges.items():
        spellings[topic].append(spelling)
    ranked = sorted(counts, key=lambda name: (-counts[name], len(name), name))
    proposals = {proposal.spelling: proposal for proposal in _alike(ranked)}
    query = "SELECT spelling, topic, origin FROM merges WHERE project = ? AND origin != ''"
    for spelling, topic, origin in store.all(query, [project]):
        if spelling in counts and merges.get(topic, topic) != spelling:
            proposals.pop(topic, None)
            proposals[spelling] = Proposal(spelling, topic, origin)
    topics_ = [Topic(name, counts[name], written[name], spellings[name]) for name in ranked]
    return Vocabulary(len(labelled), sum(bool(each.topics) for each in labelled), topics_, list(proposals.values()))


def accept(store: Store, project: str, spellings: list[str] | None, into: str = "") -> dict[str, str]:
    """Accept what is proposed for these spellings, or for all, or else merge them `into` a topic."""
    found = survey(store, project)
    proposed = {proposal.spelling: proposal.topic for proposal in found.proposals}
    names = {topic.name for topic in found.topics}
    for name in [*(spellings or ()), *filter(None, [into])]:
        if name not in names:
            raise ChaptersError(f"There is no topic {name[:80]!r}. `chapters vocab` shows them.")
        if not into and name not in proposed:
            raise ChaptersError(f"No merge is proposed for {name!r}. Name a topic with --into.")
    chosen = {spelling: into or proposed[spelling] for spelling in (proposed if spellings is None else spellings)}
    merges = notes.merges(store, project)
    for spelling, topic in chosen.items():
        topic = merges.get(topic, topic)
        merges = {old: topic if new == spelling else new for old, new in merges.items()} | {spelling: topic}
    _save(store, project, {spelling: topic for spelling, topic in merges.items() if spelling != topic})
    return chosen


def undo(store: Store, project: str, spellings: list[str]) -> None:
    merges = notes.merges(store, project)
    if unknown := [spelling for spelling in spellings if spelling not in merges]:
        raise ChaptersError(f"{unknown[0][:80]!r} has not been merged into another topic.")
    _save(store, project, {spelling: topic for spelling, topic in merges.items() if spelling not in spellings})


def _alike(ranked: list[str]) -> list[Proposal]:
    """Spellings that differ only in case, accents, separators or a plural ending go to the commonest."""
    commonest: dict[str, str] = {}
    for name in ranked:
        commonest.setdefault(_skeleton(name), name)
    return [Proposal(name, topic) for name in ranked if (topic := commonest[_skeleton(name)]) != name]


def _skeleton(name: str) -> str:
    return _PLURAL.sub("", re.sub(r"[\s_./\u0300-\u036f-]", "", unicodedata.normalize("NFKD", name).casefold()))


def _save(store: Store, project: str, merges: Mapping[str, str]) -> None:
    changed = {spelling for spelling, _ in notes.merges(store, project).items() ^ merges.items()}
    with store.transaction() as connection:
        connection.execute("DELETE FROM merges WHERE (project, origin) = (?, '')", [project])
        connection.executemany("INSERT INTO merges VALUES (?, '', ?, ?)", ([project, *each] for each in merges.items()))
        for row in store.all(_LABELS, [project]):
            if changed.intersection((labels := notes.labels_in(row)).topics):
                connection.execute("DELETE FROM notes WHERE id = ?", [row["id"]])
                notes.add(store, notes.Note.of(row), labels)
