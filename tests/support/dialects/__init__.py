"""Messages and Responses, translated to and from Chat Completions, which is the form that tests are written in.

Each module has both ends: `request` and `heard` for a client, `as_chat`, `answer` and `events` for a server. None of
this shares code with the proxy's dialects, so that a mistake there cannot cancel itself out here.
"""

from tests.support.dialects import messages, responses

TRANSLATED = {"messages": messages, "responses": responses}
PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
DIALECTS = tuple(PATHS)
