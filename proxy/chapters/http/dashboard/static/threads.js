// A conversation's threads: their messages, why each was put down, and what is next.

import { card, html, note } from "./dom.js";
import { link, steer } from "./places.js";

export async function threadList({ conversation: { id } }) {
  const { active, threads } = await steer(id, "list");
  const none = note("There are none. `::chapters save NAME` in the chat makes one.");
  return card("Threads", null, threads.length ? html("ul", threads.map((each) => row(each, active, id))) : none);
}

function row({ name, alias, ranges, keywords, why, next }, active, conversation) {
  const range = ([first, last]) => {
    const ref = first === last ? `m${first}` : `m${first}-m${last}`;
    return html("a.id", { href: link({ conversation, tab: "archive", ref }) }, ref);
  };
  const badge = name === active ? html("span.badge.active", "active") : html("span.badge", "put down");
  const notes = Object.entries({ Keywords: keywords.join(", "), Why: why, Next: next });
  return html(
    "li.entry",
    { key: name },
    html("div.actions", html("strong", name), alias && html("span.dim", alias), badge, ranges.map(range)),
    notes.map(([label, text]) => text && html("p", html("span.dim", `${label}: `), text)),
  );
}
