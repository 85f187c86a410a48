"""Letting people and models steer a conversation: continue, threads, rules and messages.

Each operation is written once, in `table`, and serves chat, the command line, HTTP and the hidden tool. None of them
touches a view. An operation files its outcome in the `journal`, under the message that the conversation had
reached, and the next request carries out the `effects`. So changes land between steps, a retry finds the first
outcome, and a rewind leaves them behind.
"""
