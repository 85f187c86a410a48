// The conversations, each trunk followed by its branches.

import { html, note } from "./dom.js";
import { ago, count } from "./format.js";
import { link } from "./places.js";

export function sidebar({ conversations, total }, live, chosen) {
  const busy = new Set(live.map((request) => request.conversation));
  const older = total - conversations.length;
  return [
    html("h2", "Conversations"),
    conversations.map((conversation) => item(conversation, busy.has(conversation.id), conversation.id === chosen)),
    older && note(`${count(older)} more are not listed. Search finds them.`),
  ];
}

function item({ id, title, parent, fork, length, updated }, busy, chosen) {
  return html(
    parent ? "a.item.branch" : "a.item",
    { href: link({ conversation: id }), "aria-current": chosen && "page" },
    html("span.title", parent ? `Branch of ${parent} after m${fork}` : title || "Untitled"),
    html("span.dim", html("span.id", id), ` · m${length} · `, busy ? html("span.busy", "live") : ago(updated)),
  );
}
