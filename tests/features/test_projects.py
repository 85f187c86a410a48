"""What recall reaches beyond its own conversation."""

import json

import pytest

from chapters.conversation.weight import weigh
from chapters.recall import access
from chapters.recall.references import load_past
from chapters.search import results
from chapters.store import lineage, links
from tests.features.support import PROJECT, work
from tests.support.chat import Harness, call, log_text, result, says, step, steps, user

SECRET = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Rp0SyAeUiO"


def test_a_project_recalls_its_other_conversations(proxy, model):
    with Harness(f"{proxy.url}/p/shop", model) as harness:
        harness.play(work("Deploy it.", f"deployed to port 8417 with {SECRET}"))
        found = harness.recall([user("Where does it run?")], query="deployed port")
        assert "From another conversation, 20" in found
        ref = found.splitlines()[2].partition(":")[0]
        assert harness.recall([user("Show me.")], ref=ref) == "deployed to port 8417 with [REDACTED:github-token]"
        asked = harness.ask([user(f"::recall {ref}")], tools=None).prompt_text
        assert "deployed to port 8417 with [REDACTED:github-token]" in asked


@pytest.mark.parametrize("named_first", [True, False])
def test_a_secret_that_one_message_names_goes_from_the_others(here, named_first):
    password = "Tr0ub4dor-x9Qz"
    named, bare = work("Show the settings.", f"DB_PASSWORD={password}"), work(f"Try {password} on staging.")
    earlier, later = (named, bare) if named_first else (bare, named)
    here.hold(earlier)
    assert (password in here.ask(query="staging")) != named_first
    name = here.hold([*earlier, *later])
    seen = [here.ask(query="staging"), *(here.ask(ref=name + ref) for ref in ("", "/m1-m8", "/c1", "/m1", "/m5"))]
    assert "Try [REDACTED:secret] on staging." in seen[0]
    assert not any(password in text for text in seen)
    assert name not in here.ask(query="x9Qz")


def test_only_what_leads_somewhere_is_a_reference(here, there, repository):
    name = here.hold(work("Deploy it.", log_text(1, 400)))
    theirs = f"{there.join(repository).hold(work('Ship it.'))}@{there.link.machine}"
    there.sync(), here.join(repository).sync()
    past = load_past(here.store, here.hold([user("Hello.")]))
    artifact = here.store.one("SELECT sha FROM artifacts")[0][:12]
    references = ["m9", name, f"{name}/m3", f"{name}/{artifact}", "zuzuzuzu/c1", theirs, f"{theirs}/c1"]
    words = ["deadline", "services/api.py", "0123456789ab", "ann@example.com"]
    assert [word for word in references + words if access.is_reference(past, word)] == references


@pytest.mark.parametrize(
    ("home", "key", "project"), [("", "local", ""), (PROJECT, "bob", PROJECT), ("a", "local", "b")]
)
def test_nothing_else_is_in_reach(here, home, key, project):
    name = here.hold(work("The zanzibar plan."), project=home)
    for query in ("zanzibar", "/zanzi.ar/"):
        assert "Nothing matches" in here.ask(key, project, query=query)
    for ref in ("/m1", "/c1", ""):
        unknown = here.ask(key, project, ref=f"zuzuzuzu{ref}")
        assert here.ask(key, project, ref=name + ref) == unknown.replace("zuzuzuzu", name)


def test_no_way_in_shows_a_secret(here):
    key = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", SECRET[4:] * 2, "-----END " + "PRIVATE KEY-----"])
    name = here.hold(work(f"{'please ' * 7}{SECRET} and PASSWORD=swordfish", f"{key}\n{log_text(1, 400)}"))
    artifact = here.store.one("SELECT sha FROM artifacts")[0][:12]
    refs = [name, *(f"{name}/{ref}" for ref in ("c1", "m1", "m3", "m1-m4", artifact))]
    answers = [here.ask(ref=ref, **more) for ref in refs for more in ({}, {"lines": "1-40"}, {"query": "/./"})]
    answers += [here.ask(query=query) for query in ("please", "topics", "q7Zk2", "/q7Z/", "swordfish")]
    assert all("There is no" not in answer for answer in answers)
    assert not [answer for answer in answers if "q7zk2" in answer.lower() or "swordfish" in answer]


def test_own_hits_come_first_and_do_not_crowd_out_the_rest(here):
    other = here.hold(work("Tune it.", "the retry limit is 7"))
    own = here.hold(work("Look.", "\n".join(f"retry {number} hit a limit" for number in range(60))))
    answer = here.recall(own, 400, query="retry limit")
    assert answer.startswith("m3:")
    assert answer.endswith(f"{other}/m3:1: the retry limit is 7")
    assert weigh(answer) <= 400


def test_a_branch_does_not_find_its_own_past_elsewhere(here):
    here.hold([*work("The zanzibar plan."), user("Go left.")])
    branch = here.hold([*work("The zanzibar plan."), user("Go right.")])
    assert "/m1:" not in here.recall(branch, query="zanzibar")


def test_neighbouring_fragments_are_one_hit(here):
    messages = [
        user("Go."),
        *step(1, "quokka fails"),
        *step(2, "quokka passes"),
        *steps(4, 3),
        *step(9, "quokka again"),
    ]
    name = here.hold(messages)
    found = results.grouped(results.search(here.store, "quokka", 20, PROJECT))
    assert {each.ref: len(each.hits) for each in found} == {f"{name}/m3-m5": 2, f"{name}/m15": 1}
    assert f"{name}/m3-m5, from another conversation" in here.ask(query="quokka")


def test_labels_are_searched_with_the_bodies(here):
    wrote = says(None, call("a", "write", path="src/billing/tax.py", content="RATE = 7"))
    name = here.hold([user("Go."), wrote, result("a", "ok")])
    assert f"{name}/c1: changed (computed): src/billing/tax.py" in here.ask(query="billing/tax.py")


def test_a_linked_conversation_is_its_own_past(here):
    earlier = here.hold(work("Deploy it.", f"deployed with {SECRET}\n{log_text(1, 400)}"), project="")
    later = here.hold([user("Here is a summary. Go on.")], project="")
    assert "Nothing matches" in here.recall(later, query="deployed")
    links.link(here.store, lineage.load(here.store, later), 1, earlier)

    assert f"{earlier}/m3:1: deployed with {SECRET}" in here.recall(later, query="deployed")
    assert f"{earlier}/c1 m1-m4 · Deploy it." in here.recall(later)
    assert "## m1 user" in here.recall(later, ref=f"{earlier}/c1")
    assert f"[{earlier}/m3, lines 1-1 of 401]" in here.recall(later, ref=f"{earlier}/m3", lines="1")
    assert SECRET in here.recall(later, ref=here.store.one("SELECT sha FROM artifacts")[0][:12])
    assert earlier in here.recall(later, 200)


def test_search_and_show_reach_pulled_chapters(here, there, repository, proxy):
    name = there.join(repository).hold(work("Add a coupon table."))
    there.sync(), here.join(repository).sync()
    [found] = json.loads(proxy.cli("search", "coupon table", "--project", PROJECT, "--json").stdout)
    assert found["ref"] == f"{name}@{there.link.machine}/c1"
    assert proxy.cli("show", found["ref"]).stdout.startswith("## m1 user\n\nAdd a coupon table.")
