"""The long-lived parts of a running proxy, made once and handed to whatever needs them."""

from dataclasses import dataclass

from aiohttp import web

from proxy.archive.store import Store
from proxy.archive.views import Views
from proxy.backends.model import Backend
from proxy.server.idle import Idle
from proxy.server.intake import Intake
from proxy.settings import Settings
from proxy.usage.ledger import Ledger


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
