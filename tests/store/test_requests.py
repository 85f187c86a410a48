"""Finding the view behind a logged request."""

import json
import shutil
from pathlib import Path

from chapters.store import lineage, requests
from chapters.store.database import Store
from chapters.store.views import Views

KEPT = Path(__file__).parents[1] / "formats" / "v1"


def test_the_last_request_leads_to_the_prompt_that_the_model_got(store):
    shutil.unpack_archive(KEPT / "store.zip", store)
    opened, known = Store(store), json.loads((KEPT / "known.json").read_text())
    history, model = lineage.load(opened, known["conversation"]), requests.last_model(opened)

    counted = requests.last_counted(opened, history.conversation, model)
    logged = requests.view_of(opened, opened.one("SELECT max(id) FROM requests")[0])

    assert (logged.view, logged.conversation) == (counted.view, history.conversation)
    assert (counted.key, counted.admitted) == (history.tip, len(history.keys))
    assert len(Views(opened).load(counted.view).entries) == len(known["prompt"]) - 1
    assert requests.last_counted(opened, history.conversation, "another model") is None
    assert requests.view_of(opened, 10_000) is None
