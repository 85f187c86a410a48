"""The addons that a proxy runs with."""

from chapters.engine.engine import Engine
from chapters.engine.hooks import Addon
from chapters.features.indexing import Indexing
from chapters.features.pacing import Pacing
from chapters.features.pruning import Pruning
from chapters.features.sharing.background import Enriching, Syncing
from chapters.features.steering.addon import Steering
from chapters.features.warming import Warming


def addons_for(engine: Engine) -> list[Addon]:
    syncing = Syncing(engine)
    addons = [Steering(engine), Pacing(engine), Indexing(engine), syncing, Enriching(engine, syncing.pushed)]
    addons += [Pruning(engine)] if engine.settings.prune_after else []
    return [*addons, Warming(engine)] if engine.settings.warm else addons
