"""Stands in for mini-swe-agent, whose set-up is all variables, and for Claude Code, which has a file.

It obeys one order from each line of its standard input, and answers each with a line.
"""

import json
import os
import signal
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit


def ask():
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    body = {"model": sys.argv[2].removeprefix("openai/"), "messages": [{"role": "user", "content": "Hello."}]}
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    connection = HTTPConnection(url.netloc)
    connection.request("POST", f"{url.path}/chat/completions", json.dumps(body), headers)
    return connection.getresponse().status


def interrupted(*_):
    os.write(sys.stdout.fileno(), b'"interrupted"\n')


if __name__ == "__main__":
    signal.signal(signal.SIGINT, interrupted)
    for line in sys.stdin:
        order, _, word = line.strip().partition(" ")
        if order == "exit":
            sys.exit(int(word))
        print(json.dumps(ask() if order == "ask" else sys.argv[1:]), flush=True)
