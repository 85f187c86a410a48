import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from chapters.errors import ChaptersError
from chapters.features import enrichment
from chapters.store import enrichments
from tests.features.support import PROJECT, work
from tests.support.chat import SYSTEM, Harness, log_text, says, steps, user
from tests.support.model import ModelServer, Reply, fails
from tests.support.process import wait_until
from tests.support.proxy import Proxy

GOOD = {"title": "Invoice rounding repaired", "summary": "Totals now use bankers arithmetic.", "topics": ["Billing"]}


def answer(**changes):
    return says(json.dumps(GOOD | changes))


def cli(machine, *words):
    return Proxy("", machine.store.root).cli(*words)


def run(machine, server, *flags):
    return cli(machine, "enrich", "run", "--enrich-upstream", server.url, *flags)


def written(machine):
    return sum(enrichment.report(machine.store, "").written.values())


@pytest.fixture
def name(here):
    return here.hold(work("Fix the invoice rounding. PASSWORD=swordfish", log_text(1, 3000)))


def test_labels_are_marked_and_the_file_is_untouched(here, there, name, model, repository):
    here.join(repository).sync()
    [file] = here.store.root.glob("chapters/*/*.md")
    before = file.read_bytes()
    model.script(answer())
    assert run(here, model).stdout == f"{name}/c1: Invoice rounding repaired\n"

    [asked] = model.generations
    assert asked.prompt_tokens < 2000
    assert "INFO worker" in str(asked.messages)
    assert "swordfish" not in str(asked.messages)
    assert asked.body["response_format"]["json_schema"]["schema"]["required"] == ["title", "summary", "topics"]
    assert file.read_bytes() == before
    [chapter] = json.loads(cli(here, "show", name, "--json").stdout)["chapters"]
    assert (chapter["title"], chapter["topics"]) == (GOOD["title"], ["billing"])
    assert {field: set(credit) for field, credit in chapter["written"].items()} == {f: {"model", "time"} for f in GOOD}
    assert "model-written  Invoice rounding repaired" in cli(here, "show", name).stdout
    assert f"{name}/c1: summary (model-written): Totals" in cli(here, "search", "bankers").stdout
    assert "bankers arithmetic. (model-written)" in here.recall(name)
    here.sync(), there.join(repository).sync()
    assert "summary (model-written): Totals" in there.ask(query="bankers")


@pytest.mark.parametrize(
    "reply",
    [says("Sure! Here you go."), answer(title="x" * 200), answer(title="Lovely weather"), fails(400, "Too long.")],
)
def test_a_bad_answer_leaves_the_computed_labels(here, name, model, reply):
    model.script(reply)
    assert "keeps its computed labels" in run(here, model).stdout
    assert "c1 m1-m4 · Fix the invoice rounding." in here.recall(name)
    assert [each.ref for each in enrichment.report(here.store, "").failed] == [f"{name}/c1"]
    assert enrichments.waiting(here.store, "") == []
    assert len(enrichments.waiting(here.store, "", retry=True)) == 1


def test_sentences_are_no_topics(here, name, model):
    model.script(answer(topics=["the invoice rounding was fixed i", "checking part 1."]))
    run(here, model)
    [chapter] = json.loads(cli(here, "show", name, "--json").stdout)["chapters"]
    assert set(chapter["written"]) == {"title", "summary"} and "invoice" in chapter["topics"]


def test_a_failing_server_marks_no_chapter(here, name, model):
    model.script(fails(500, "Out of memory."))
    assert "Out of memory." in run(here, model).stderr
    assert json.loads(cli(here, "enrich", "report", "--json").stdout)["waiting"] == 1


@pytest.mark.model(api_key="for-this-server")
def test_the_upstream_key_goes_to_the_upstream_only(here, name, model):
    async def outcomes(**servers):
        settings = enrichment.Settings(upstream_key=model.api_key, enrich_model="local", **servers)
        return [each async for each in enrichment.run(here.store, settings, enrichments.waiting(here.store, ""), True)]

    with ModelServer() as other, pytest.raises(ChaptersError, match=r"(?i)api key"):
        asyncio.run(outcomes(upstream=other.url, enrich_upstream=model.url))
    model.script(answer())
    assert [each.title for each in asyncio.run(outcomes(upstream=model.url))] == [GOOD["title"]]


def test_an_altered_chapter_is_not_sent(here, name, model):
    next(here.store.root.glob("chapters/*/*.md")).write_text("Altered.")
    assert "does not match its hash" in run(here, model).stdout
    assert model.generations == []


def test_a_toc_in_a_view_does_not_change(here, harness):
    history = [SYSTEM, user("Fix the invoice rounding."), *steps(12)]
    before = harness.play(history)[-1].prompt
    with ModelServer() as other:
        other.script(answer())
        run(here, other, "--limit", 1)
    assert written(here) == 1
    assert harness.ask([*history, says(), user("Go on.")], says()).prompt[: len(before)] == before


def test_the_command_spares_a_live_conversation_and_yields(here, name, model, harness):
    words = "enrich", "run", "--upstream", model.url
    assert harness.ask([user("Good morning.")], says()).ok
    assert "could lose its cache" in cli(here, *words).stderr
    model.script(Reply(answer(), pace=2))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cli, here, *words, "--now")
        wait_until(lambda: len(model.generations) > 1, timeout=30)
        assert harness.ask([user("Hello.")], says()).ok
        assert "a conversation needs the model" in running.result().stderr
    assert written(here) == 0


def test_idle_enrichment_waits_until_nothing_is_live_and_yields(here, name, model, start_proxy):
    assert not enrichment.endangers_cache(here.store, enrichment.Settings())  # an import is no live conversation
    model.script(Reply(answer(), pace=0.3))
    proxy = start_proxy(model.url, env={"CHAPTERS_ENRICH": "idle"})
    wait_until(lambda: model.generations, timeout=30)
    with Harness(proxy.url, model) as harness:
        assert harness.ask([user("Hello.")], says()).ok
    wait_until(lambda: model.generations[0].hung_up)
    with pytest.raises(TimeoutError):
        wait_until(lambda: len(model.generations) > 2, timeout=5)
    assert written(here) == 0


def test_the_server_syncs_enriches_after_the_push_and_syncs_again(here, there, name, model, start_proxy, repository):
    here.join(repository), there.join(repository)
    with ModelServer() as other:
        other.script(answer())
        start_proxy(model.url, env={"CHAPTERS_ENRICH": "push", "CHAPTERS_ENRICH_UPSTREAM": other.url})
        wait_until(lambda: written(here) and not here.state.waiting, timeout=60)
    there.sync()
    assert model.visits == []
    assert "bankers" in there.ask(project=PROJECT, query="bankers")


@pytest.mark.llama(model="smol", template=None, window=2048, flags=["--threads", "1"])
def test_a_real_model_labels_a_chapter(here, llama):
    name = here.hold(work("Fix the rounding of invoice totals in billing.py.", "test_invoice_rounding PASSED"))
    [outcome] = json.loads(run(here, llama, "--json").stdout)
    assert outcome["failure"] is None
    assert "(model-written)" in here.recall(name)
