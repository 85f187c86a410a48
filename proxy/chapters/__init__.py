"""A reverse proxy that sends a model a bounded view of an ever-growing conversation.

A harness resends its whole history with every request. `server/exchange.py` takes one such request through

    parse -> identify -> admit new messages -> continue if full -> send -> relay, answering recalls -> record usage

and is the place to start reading. `window/` makes the decisions and touches no socket, disk or clock.
`docs/architecture.md` has the words, the invariants and the order in which packages may import each other.
"""
