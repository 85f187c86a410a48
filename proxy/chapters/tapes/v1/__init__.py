"""Playing version 1 tapes, which hold only what the proxy of that release sent to the server.

`views` recognises the harness's request in the view that it was sent as, `shortenings` does so for each text, and
`library` makes the harness's reply out of the recorded rounds. The wording that they look for is part of the format,
and so does not follow the proxy's.
"""
