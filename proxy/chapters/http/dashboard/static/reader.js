// A conversation's archive: its chapters and artifacts, and the text of any reference.

import { card, html } from "./dom.js";
import { count, short } from "./format.js";
import { ask, go, link } from "./places.js";
import { searchResults } from "./search.js";

const REFERENCE = /^([mc]\d+(-[mc]?\d+)?|[0-9a-f]{12})$/;

export async function reader({ conversation, place }) {
  const base = { conversation: conversation.id, tab: "archive" };
  const path = `api/conversations/${conversation.id}`;
  const { chapters, artifacts } = await ask(`${path}/contents`);
  const all = `m1-m${conversation.length}`;
  const ref = place.query ? "" : (place.ref ?? (chapters.length ? "c1" : all));
  const entry = (target, title, detail) =>
    html(
      "a.item",
      { href: link({ ...base, ref: target }), "aria-current": target === ref && "page" },
      html("span.title", title),
      html("span.dim", html("span.id", target), detail && ` · ${detail}`),
    );
  const contents = html(
    "nav.contents",
    { "aria-label": "Contents" },
    entry(all, "Every message"),
    chapters.length && html("h2", "Chapters"),
    chapters.map((each) => entry(`c${each.number}`, each.title, `m${each.first}-m${each.last}`)),
    artifacts.length && html("h2", "Artifacts"),
    artifacts.map((each) => entry(each.ref, `From m${each.number}`, `${short(each.size)} bytes of ${each.mime}`)),
  );
  const reading = place.query ? searchResults(place.query, conversation.id) : text(path, { ...place, ref });
  const body = await reading.catch((error) => html("p.error", { role: "alert" }, error.message));
  return html("div.reader", html("div", searchBox(base, place.query), contents), body);
}

function searchBox(base, value) {
  const submit = (event) => {
    event.preventDefault();
    const query = event.target.query.value.trim();
    go(REFERENCE.test(query) ? { ...base, ref: query } : { ...base, query });
  };
  const attributes = { type: "search", name: "query", value, placeholder: "Words, /regex/ or m41" };
  return html("form", { on: { submit } }, html("input", { ...attributes, "aria-label": "Search this conversation" }));
}

async function text(path, place) {
  const { ref, line, column, page } = place;
  const answer = await ask(`${path}/text`, { ref, line, column, page });
  const turn = (to, label) => to >= 1 && to <= answer.pages && html("a", { href: link({ ...place, page: to }) }, label);
  const position = answer.pages > 1 && html("span.dim", `${count(answer.page)} of ${count(answer.pages)}`);
  const paging = html("p.paging", turn(answer.page - 1, "← Back"), position, turn(answer.page + 1, "More →"));
  const lines = answer.text.split("\n").map((words, index) => {
    const number = answer.line + index;
    return html(number === Number(line) ? "div.found" : "div", { "data-line": number }, html("span", words));
  });
  return card(answer.ref, paging, answer.warning && html("p.error", answer.warning), html("div.lines", lines));
}
