import pytest

from chapters.errors import ChaptersError
from chapters.features.sharing import vocabulary
from chapters.features.sharing.vocabulary import Proposal
from tests.features.support import BRANCH, PROJECT, git
from tests.support.chat import user
from tests.support.proxy import Proxy


@pytest.fixture(autouse=True)
def corpus(here):
    for request in ("Fix a query.", "Log a query.", "Log all queries.", "Use rate_limit.", "Use ratelimit.", "Hi."):
        here.hold([user(request)])


def coverage(machine):
    return {topic.name: topic.chapters for topic in vocabulary.survey(machine.store, PROJECT).topics}


def test_merges_are_proposed_and_apply_only_when_accepted(here):
    found = vocabulary.survey(here.store, PROJECT)
    assert (found.chapters, found.covered) == (6, 5)
    assert found.proposals == [Proposal("queries", "query"), Proposal("rate_limit", "ratelimit")]
    assert coverage(here)["query"] == 2

    shown = Proxy("", here.store.root).cli("vocab", "--accept", "queries", "--project", PROJECT).stdout
    assert ["query", "3", "50%", "0", "queries"] in [line.split() for line in shown.splitlines()]
    assert "topics (computed): queries" not in here.ask(query="topics")
    vocabulary.undo(here.store, PROJECT, ["queries"])
    assert coverage(here)["query"] == 2
    assert "topics (computed): queries" in here.ask(query="topics")


def test_merges_chain_and_name_real_topics(here):
    vocabulary.accept(here.store, PROJECT, None)
    vocabulary.accept(here.store, PROJECT, ["query"], into="ratelimit")
    assert coverage(here) == {"ratelimit": 5}
    with pytest.raises(ChaptersError, match="no topic 'nonsense'"):
        vocabulary.accept(here.store, PROJECT, ["nonsense"])


def test_a_merge_is_visible_in_git_and_a_proposal_elsewhere(here, there, repository):
    vocabulary.accept(here.store, PROJECT, ["ratelimit"], into="query")
    here.join(repository).sync()
    assert b'"ratelimit": "query"' in git(repository, "show", f"{BRANCH}:{here.link.machine}/vocabulary.json")
    there.join(repository).sync()
    assert Proposal("ratelimit", "query", here.link.machine) in vocabulary.survey(there.store, PROJECT).proposals
    assert coverage(there)["query"] == 2

    vocabulary.undo(here.store, PROJECT, ["ratelimit"])
    here.sync(), there.sync()
    assert not any(each.origin for each in vocabulary.survey(there.store, PROJECT).proposals)
