"""What a continuation carries over: the task, what was learnt, where the work stands, and the latest steps.

Everything is quoted or computed. Each module chooses one kind of thing within the tokens that it is given, and
`selection` shares the tokens out. They go by structure first: who sent a text, what asked for it, what it looks like
and what was used later.
"""
