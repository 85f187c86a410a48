// A conversation's archive: its chapters and artifacts, and the text of any reference.

import { card, html, marked, refusal } from "./dom.js";
import { count, short } from "./format.js";
import { ask, go, ifRefused, link } from "./places.js";
import { searchResults } from "./search.js";

const REFERENCE = /^[mc]\d+(-[mc]?\d+)?$/;

export async function reader({ conversation, place, visit }) {
  const base = { conversation: conversation.id, tab: "archive" };
  const path = `api/conversations/${conversation.id}`;
  const { chapters, artifacts } = await ask(`${path}/contents`);
  const all = `m1-m${conversation.length}`;
  const ref = place.query ? "" : (place.ref ?? (chapters.length ? "c1" : all));
  visit.settle({ ref });
  const entry = (target, title, detail) =>
    html(
      "a.item",
      {
        key: target === all ? "all" : target,
        href: link({ ...base, ref: target }),
        "aria-current": target === ref && "page",
      },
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
  const reading = place.query ? searchResults(visit) : text(path, visit);
  const body = await reading.catch(ifRefused(refusal));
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

async function text(path, visit) {
  const { place } = visit;
  const { ref, line, column = 0, size = 0, page } = place;
  const answer = await visit.once("text", () => ask(`${path}/text`, { ref, line, column, page }));
  const turn = (to, label) =>
    to >= 1 && to <= answer.pages && html("a", { key: label, href: link({ ...place, page: to }) }, label);
  const position = answer.pages > 1 && html("span.dim", `${count(answer.page)} of ${count(answer.pages)}`);
  const paging = html("p.paging", turn(answer.page - 1, "← Back"), position, turn(answer.page + 1, "More →"));
  const lines = answer.text.split("\n").map((words, index) => {
    const number = answer.line + index;
    const start = column - (index ? 0 : answer.column); // a page may begin within a line
    const isFound = number === Number(line) && start >= 0 && start <= words.length;
    const content = html("span", isFound ? marked(words, start, Number(size)) : words);
    return html(isFound ? "div.found" : "div", { "data-line": number }, content);
  });
  const style = { "--digits": String(answer.line + lines.length).length };
  return card(
    answer.ref,
    paging,
    answer.warning && html("p.error", answer.warning),
    html("div.lines", { style }, lines),
  );
}
