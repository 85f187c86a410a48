"""What the model was shown in a request, put together again from the store."""

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message
from chapters.errors import ChaptersError
from chapters.features.steering import table
from chapters.recall import tool as recall
from chapters.store import catalog, lineage, requests
from chapters.store.database import Store
from chapters.store.views import Views
from chapters.window.view import Entry, Form

_OWN_TOOLS = {tool.name: tool for tool in (recall.TOOL, table.TOOL)}


def of_request(store: Store, request: int, project: str) -> Json:
    row = requests.view_of(store, request)
    if not row:
        raise ChaptersError("No view is stored for this request. In shadow mode the server gets the history.", 404)
    history = lineage.load(store, catalog.find(store, row.conversation, project).id)
    view = Views(store).load(row.view)  # not the proxy's own, whose memory is for live conversations
    return {
        "conversation": row.conversation,
        "system": view.header.text,
        "tools": list(map(codec.loads, view.header.tools)),
        "added_tools": [_OWN_TOOLS.get(name, name) for name in row.added_tools.split()],
        "messages": [_shown(entry, entry.message(history.messages)) for entry in view.entries],
    }


def latest(store: Store, conversation: str) -> Json:
    """The view of a conversation's latest request that has one."""
    last = requests.last_with_view(store, conversation)
    if last is None:
        raise ChaptersError(
            f"No view is stored for {conversation}. It was imported, or ran in shadow mode, or never reached the model."
        )
    return of_request(store, last, "")


def as_text(view: Json) -> str:
    """The system prompt and then each message, under a heading that says if the proxy has changed or added it."""
    sections = [f"## system\n\n{view['system']}"] if view["system"] else []
    sections += [f"## {_heading(message)}\n\n{message['text']}" for message in view["messages"]]
    return "\n\n".join(sections) + "\n"


def _shown(entry: Entry, message: Message) -> Json:
    return {"number": entry.number, "form": entry.form, "role": message.role, "text": message.document}


def _heading(message: Json) -> str:
    form = message["form"]
    number = f"m{message['number']} " if form.is_the_message else ""
    return f"{number}{message['role']}" + ("" if form is Form.WHOLE else f" ({form})")
