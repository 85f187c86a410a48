"""A project's topics, and merges of the ways in which one is spelled. A merge applies only once it is accepted here."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from chapters.errors import ChaptersError
from chapters.features.sharing import tables
from chapters.search import notes
from chapters.search.stemming import stem
from chapters.store.database import Store

_SEPARATORS_AND_ACCENTS = re.compile(r"[\s_./\u0300-\u036f-]")


@dataclass(frozen=True)
class Topic:
    """A topic in use. `model_written` counts those of its chapters in which a model chose it."""

    name: str
    chapters: int
    model_written: int
    spellings: list[str]


@dataclass(frozen=True)
class Proposal:
    """A proposed merge. `origin` is the machine that accepted it, and is empty for one found in the corpus."""

    spelling: str
    topic: str
    origin: str = ""


@dataclass(frozen=True)
class Vocabulary:
    """A project's topics and proposed merges. `covered` of the `chapters` have a topic."""

    chapters: int
    covered: int
    topics: list[Topic]
    proposals: list[Proposal]


def survey(store: Store, project: str) -> Vocabulary:
    sum(notes.steps(store))
    merges = notes.merges(store, project)
    labelled = notes.project_labels(store, project)
    counts: Counter[str] = Counter()
    written: Counter[str] = Counter()
    for labels in labelled:
        topics = {merges.get(topic, topic) for topic in labels.topics}
        counts.update(topics)
        written.update(topics if "topics" in labels.written else ())
    spellings = defaultdict(list)
    for spelling, topic in merges.items():
        spellings[topic].append(spelling)
    ranked = sorted(counts, key=lambda name: (-counts[name], len(name), name))
    proposals = {proposal.spelling: proposal for proposal in _alike(ranked)}
    for spelling, topic, origin in tables.proposed_merges(store, project):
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
    unknown = [spelling for spelling in spellings if spelling not in merges]
    if unknown:
        raise ChaptersError(f"{unknown[0][:80]!r} has not been merged into another topic.")
    _save(store, project, {spelling: topic for spelling, topic in merges.items() if spelling not in spellings})


def _alike(ranked: list[str]) -> list[Proposal]:
    """Propose the commonest of the spellings that differ only in case, accents, separators or an English ending."""
    commonest: dict[str, str] = {}
    proposals = []
    for name in ranked:
        topic = commonest.setdefault(_normalized(name), name)
        if topic != name:
            proposals.append(Proposal(name, topic))
    return proposals


def _normalized(name: str) -> str:
    return stem(_SEPARATORS_AND_ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold()))


def _save(store: Store, project: str, merges: Mapping[str, str]) -> None:
    changed = {spelling for spelling, _ in notes.merges(store, project).items() ^ merges.items()}
    with store.transaction():
        tables.replace_merges(store, project, tables.ACCEPTED, merges)
        notes.reindex_topics(store, project, changed)
