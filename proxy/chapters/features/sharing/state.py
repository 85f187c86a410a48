"""How sharing stands, from the store alone: nothing here touches the network."""

from dataclasses import dataclass

from chapters.features.sharing import tables
from chapters.features.sharing.link import Link, listed
from chapters.features.sharing.outbox import Outbox
from chapters.store import members
from chapters.store.database import Store


@dataclass(frozen=True)
class State:
    """The state of one project's sharing.

    `failure` is why the latest sync failed. `unshared_keys` counts the project's API keys that take no part.
    """

    project: str
    url: str
    branch: str
    machine: str
    synced: float | None
    failure: str | None
    waiting: int
    pulled: int
    refused: dict[str, str]
    unshared_keys: int

    @property
    def summary(self) -> str:
        waiting = f"{self.waiting:,} file{'' if self.waiting == 1 else 's'} waiting"
        if self.failure:
            return f"{self.project}: {self.failure} Everything works locally, with {waiting}."
        return f"{self.project}: shared through {self.url}, {waiting}."


def states(store: Store, project: str = "") -> list[State]:
    """Return the state of one linked project, or else of all."""
    return [_state(link) for link in listed(store, project)]


def clear_forgotten(store: Store) -> None:
    """Delete the mirrors that hold removed conversations. The next sync withdraws their files from the repository."""
    for link in listed(store):
        with link.locked():
            if Outbox(link).has_withdrawn():
                link.drop_mirror()


def _state(link: Link) -> State:
    store, project = link.store, link.project
    return State(
        project=project,
        url=link.url,
        branch=link.branch,
        machine=link.machine,
        synced=link.synced,
        failure=link.failure,
        waiting=Outbox(link).waiting(),
        pulled=tables.count_pulled_chapters(store, project),
        refused=tables.refusals(store, project),
        unshared_keys=len(set(members.in_use(store, project)) - set(members.of(store, project))),
    )
