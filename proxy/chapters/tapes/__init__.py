"""Recording what a harness was answered, and answering it again with no server.

A tape is a list of exchanges. Each is a request as the harness sent it and the answer that the harness got, so a
replay does not depend on the proxy's settings, store or wording. The proxy's own calls to the server are kept inside
the exchange that caused them.

`deck` is the place to start reading. It writes through `scrubbing` and `file`, and plays through `matching`. The proxy
(`http/taping.py`) and `transport` are the two ways in. `v1` plays the tapes that hold only the server's side.
"""
