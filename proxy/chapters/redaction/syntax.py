"""Pieces of patterns for reading a value. Each is bounded, which keeps the time linear."""

QUOTE = r"""(?:\\{0,7}["'`])"""  # with the backslashes of JSON that is quoted in JSON
QUOTED = (
    rf"(?:[bru@NL]|br|rb)?(?P<quote>\"\"\"|{QUOTE})"
    r"(?P<quoted>(?:(?!(?P=quote))(?:[^\n\\]|\\.)){0,16000}+)(?P=quote)"
)
LONGEST_BARE = 200  # a longer word is judged by its start
BARE = rf"""(?P<bare>[^\s"'`\\]{{1,{LONGEST_BARE}}}+)"""
