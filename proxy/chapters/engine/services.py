"""The long-lived parts of a running proxy, made once and handed to whatever needs them."""

from dataclasses import dataclass

from aiohttp import web

from chapters.backends.model import Backend
from chapters.engine.idle import Idle
from chapters.engine.intake import Intake
from chapters.settings import Settings
from chapters.store.database import Store
from chapters.store.views import Views
from chapters.usage.ledger import Ledger


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    intake: Intake
    views: Views
    backend: Backend
    ledger: Ledger
    idle: Idle


SERVICES = web.AppKey("services", Services)
