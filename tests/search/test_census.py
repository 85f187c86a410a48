"""The command line's search: every place, true counts, and addresses."""

import json

from tests.support.chat import SYSTEM, step, user


def test_search_finds_each_place_and_takes_addresses(proxy, harness):
    harness.ask([SYSTEM, user("Tune it."), *step(1, "limit = 5\n3f9a01b Fix"), *step(2, "limit = 5\nlimit = 9")])

    def search(*words):
        return proxy.cli("search", *words)

    found = json.loads(search("limit", "--json").stdout)
    assert [(hit["number"], hit["line"], hit["copies"]) for hit in found] == [(5, 1, 2), (5, 2, 1), (3, 1, 2)]
    name, short = found[0]["conversation"], search("limit", "--limit", 1)
    assert short.stdout == f"{name}/m5:1: limit = 5\n"
    assert "# Tune it. · 20" in short.stderr and "Found in 3 places. These are the first 1" in short.stderr
    assert search("m3").stdout == search(f"{name}/m3").stdout == f"{name}/m3:1: limit = 5\n"
    assert search(name).stdout == f"{name}/m1:1: Tune it.\n"
    assert search("3f9a01b" + "c" * 33).stdout == f"{name}/m3:2: 3f9a01b Fix\n"
