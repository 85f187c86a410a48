import base64
from dataclasses import asdict
from typing import TYPE_CHECKING

import click
import msgspec

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings

if TYPE_CHECKING:
    from chapters.recall.references import Past, Target
    from chapters.store.catalog import Conversation
    from chapters.store.database import Store
    from chapters.store.labels import Labels

_LATEST = 20  # messages listed after the last chapter
_ONLY_AN_ID = "--view takes only a conversation's id, with no message, chapter or --lines."


@click.command("show")
@click.argument("words", metavar="REF", nargs=-1, required=True)
@click.option("--lines", metavar="RANGE", default="", help="Only these lines, such as 120-180.")
@click.option("--view", is_flag=True, help="What the model was given in the conversation's latest request.")
@as_json
@with_settings
def command(settings: Settings, words: tuple[str, ...], lines: str, view: bool, as_json: bool) -> None:
    """Show a conversation, or a chapter, message or artifact in one.

    REF is a conversation's id, or ID/c3, ID/m41, ID/m41-m57 or ID/ARTIFACT. The start of an id is enough, and it
    can be left out where only one conversation fits. Piped output is the archived text, byte for byte.
    """
    from chapters.conversation.identity import History, Scope
    from chapters.recall import addresses, pulled, references
    from chapters.store import catalog
    from chapters.store.database import Store

    store = Store(settings.store_path, readonly=True)
    found = pulled.ADDRESS.fullmatch("/".join(words))
    if view and (found or lines):
        raise ChaptersError(_ONLY_AN_ID)
    if found:
        target = pulled.find(store, settings.project, found[1], found[2] or "")
        if target is None:
            raise ChaptersError(f"Nothing that was pulled is called {found[0][:80]!r}.")
        return _show_target(references.Past(store, History(Scope("", "", ""), found[1])), target, lines, as_json)
    with catalog.snapshot(store):
        conversation, ref = addresses.locate(store, "/".join(words), settings.project)
        if view and ref:
            raise ChaptersError(_ONLY_AN_ID)
        if view:
            return _show_view(store, conversation.id, as_json)
        past = references.load_past(store, conversation.id)
        if ref:
            _show_target(past, references.resolve(past, ref), lines, as_json)
        elif lines:
            raise ChaptersError(f"--lines needs something to take them from, such as {conversation.id}/m1.")
        else:
            _show_conversation(past, conversation, catalog.descendants(store, conversation), as_json)
    return None


def _show_view(store: "Store", conversation: str, as_json: bool) -> None:
    from chapters.features import viewing

    view = viewing.latest(store, conversation)
    if as_json:
        output.print_json(view)
    else:
        output.print_text(viewing.as_text(view))


def _show_target(past: "Past", target: "Target", lines: str, as_json: bool) -> None:
    from chapters.store import blobs

    place = {"conversation": past.history.conversation, "ref": target.ref}
    if target.warning:
        output.print_line(target.warning, err=True)
    if target.binary and lines:
        raise ChaptersError(f"{target.ref} is {target.binary.mime}, and has no lines.")
    if target.binary:
        data = blobs.get(past.store, target.binary.sha)
        if as_json:
            output.print_json(place | {"mime": target.binary.mime, "base64": base64.b64encode(data).decode()})
        else:
            output.print_bytes(data)
    elif as_json:
        output.print_json(place | asdict(target.span(past, lines or "1-")))
    else:
        output.print_text(target.span(past, lines).text if lines else target.text(past))


def _show_conversation(past: "Past", about: "Conversation", branches: list["Conversation"], as_json: bool) -> None:
    from chapters.window.segmentation import one_line

    labelled = [(each, past.labels(each)) for each in past.chapters]
    if as_json:
        chapters = [asdict(each) | {"written": {}} | msgspec.to_builtins(labels) for each, labels in labelled]
        output.print_json(asdict(about) | {"chapters": chapters, "branches": [each.id for each in branches]})
        return
    facts = [f"{about.length:,} messages", f"{about.dialect} API", f"active {output.ago(about.updated)}"]
    facts += [f"project {about.project}"] if about.project else []
    facts += [f"forks after {about.parent}/m{about.fork}"] if about.parent else []
    output.print_line(f"{about.id}: {about.title}\n{', '.join(facts)}")
    if branches:
        output.print_line(f"Branches: {', '.join(each.id for each in branches)}")
    if past.chapters:
        output.print_line()
        listed = (
            [f"c{each.number}", f"m{each.first}-m{each.last}", each.tokens, *_described(labels)]
            for each, labels in labelled
        )
        output.print_table(["Chapter", "Messages", ">Tokens", "Labels", "Title"], listed)
    start = max(past.chapters[-1].last if past.chapters else 0, about.length - _LATEST)
    latest = list(enumerate(past.history.messages[start:], start + 1))
    if latest:
        output.print_line()
        rows = ([f"m{number}", message.role, one_line(message.document, 90)] for number, message in latest)
        output.print_table(["Latest", "Role", "Begins"], rows)


def _described(labels: "Labels") -> tuple[str, str]:
    author = "model-written" if labels.written else "computed"
    return author, f"{labels.title}: {labels.summary}" if labels.summary else labels.title
