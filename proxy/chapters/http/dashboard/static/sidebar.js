// The conversations, each trunk followed by its branches.

import { html, note } from "./dom.js";
import { ago, count } from "./format.js";
import { link } from "./places.js";

const ranks = new Map(); // by tree

export function sidebar({ conversations, total }, live, chosen) {
  const busy = new Set(live.map((request) => request.conversation));
  const older = total - conversations.length;
  return [
    html("h2", "Conversations"),
    steady(conversations).map((each) => item(each, busy.has(each.id), each.id === chosen)),
    older && note(`${count(older)} more are not listed. Search finds them.`),
  ];
}

/** Trees keep the order in which they were first listed, or two busy agents would swap places under the pointer. */
function steady(conversations) {
  for (const { root } of conversations.toReversed()) if (!ranks.has(root)) ranks.set(root, ranks.size);
  return conversations.toSorted((one, other) => ranks.get(other.root) - ranks.get(one.root));
}

function item({ id, title, parent, fork, length, updated }, busy, chosen) {
  const when = busy ? html("span.when.busy", "live") : html("span.when", ago(updated));
  return html(
    parent ? "a.item.branch" : "a.item",
    { key: id, href: link({ conversation: id }), "aria-current": chosen && "page" },
    html("span.title", parent ? `Branch of ${parent} after m${fork}` : title || "Untitled"),
    html("span.dim", html("span.id", id), ` · m${length} · `, when),
  );
}
