"""Recording a model server's answers, and replaying them with no server."""

from proxy.backends.transport import Http, Transport
from proxy.settings import Settings


def transport_for(settings: Settings) -> Transport:
    return Http(settings.server_root)
