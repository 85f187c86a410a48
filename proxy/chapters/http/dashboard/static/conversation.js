// One conversation. A tab is a function to nodes, from the proxy's data with the chosen `request`, `place` and `visit`.

import { continuing } from "./continue.js";
import { html } from "./dom.js";
import { ago, plural } from "./format.js";
import { overview } from "./overview.js";
import { ask, link } from "./places.js";
import { reader } from "./reader.js";
import { threadList } from "./threads.js";
import { modelView } from "./view.js";

const TABS = [
  { label: "Overview", draw: overview },
  { name: "view", label: "Model’s view", draw: modelView },
  { name: "archive", label: "Archive", draw: reader },
  { name: "threads", label: "Threads", draw: threadList },
];
const CONTINUE = { name: "continue", draw: continuing };

export async function conversationPage(visit) {
  const { place } = visit;
  const path = `api/conversations/${encodeURIComponent(place.conversation)}`;
  const data = await ask(path, { request: place.request, before: !place.tab && place.before });
  const chosen = [...TABS, CONTINUE].find((tab) => tab.name === place.tab) ?? TABS[0];
  const request =
    data.requests.find((each) => each.id === Number(place.request)) ??
    data.requests.findLast((each) => each.status === 200) ??
    data.requests.at(-1);
  const base = { conversation: data.conversation.id, request: place.request };
  const tabs = TABS.map((tab) =>
    html("a", { href: link({ ...base, tab: tab.name }), "aria-current": tab === chosen && "page" }, tab.label),
  );
  const body = await chosen.draw({ ...data, request, visit, place: { ...place, ...base } });
  return [heading(data.conversation, chosen), html("nav.tabs", { "aria-label": "Sections" }, tabs), body];
}

function heading({ id, title, project, parent, fork, length, updated }, chosen) {
  const origin = parent && [" · left ", html("a", { href: link({ conversation: parent }) }, parent), ` after m${fork}`];
  const facts = [project, plural(length, "message"), ago(updated)].filter(Boolean).map((fact) => ` · ${fact}`);
  const href = link({ conversation: id, tab: CONTINUE.name });
  return html(
    "div.heading",
    html("h1", title || "Untitled"),
    html("p.dim", html("span.id", id), facts, origin),
    chosen !== CONTINUE && html("a.button.primary", { href }, "Continue"),
  );
}
