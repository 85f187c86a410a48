"""The APIs that harnesses speak, each read into one message model and written back in its own shape."""

from chapters.dialects.base import Dialect
from chapters.dialects.chat import Chat
from chapters.dialects.messages import Messages
from chapters.dialects.responses import Responses

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Chat(), Messages(), Responses())}
