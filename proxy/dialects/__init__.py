"""The APIs that harnesses speak, each read into one message model and written back in its own shape."""

from proxy.dialects.base import Dialect
from proxy.dialects.chat import Chat
from proxy.dialects.messages import Messages
from proxy.dialects.responses import Responses

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Chat(), Messages(), Responses())}
