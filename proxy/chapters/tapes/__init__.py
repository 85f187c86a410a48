"""Recording a model server's answers, and replaying them with no server.

A tape is a list of exchanges. Each is a `TapedRequest`, which is a request without its secrets or what is bound to
vary, and the `Answer` that it got. Neither knows a dialect: they see JSON fields and streams of events.
"""

from pathlib import Path

from chapters.backends.client import Transport
from chapters.backends.transport import PooledTransport
from chapters.settings import Settings
from chapters.store.database import TAPE_MISSES


def transport_for(settings: Settings) -> Transport:
    if not (settings.record or settings.replay):
        return PooledTransport()

    from chapters.tapes import file, matching, player, recorder  # the redactor's patterns take a while to compile

    path = Path(settings.record or settings.replay).expanduser()

    def recording() -> Transport:
        return recorder.Recorder(file.Writer(path), settings.server_root, PooledTransport())

    if settings.record:
        return recording()
    extending, masks = settings.on_miss == "record", matching.Masks(settings.tape_masks)
    library = matching.Library([] if extending and not path.exists() else file.read(path), masks)
    paced = settings.replay_pace == "recorded"
    return player.Player(
        library, settings.server_root, settings.store_path / TAPE_MISSES, paced, recording() if extending else None
    )
