// Matching lines, from one conversation or from all of them.

import { card, html, note } from "./dom.js";
import { plural } from "./format.js";
import { ask, link } from "./places.js";

const NOTHING = "Nothing matches. Try other words, or a /regex/.";

export async function searchResults(query, conversation) {
  const hits = await ask("api/search", { query, conversation });
  const body = hits.length ? hits.map((hit) => result(hit, query)) : note(NOTHING);
  return card(`Matches for ${query}`, html("span.dim", plural(hits.length, "line")), body);
}

function result({ conversation, ref, line, column, text, cut }, query) {
  return html(
    "a.item.hit",
    { href: link({ conversation, tab: "archive", ref, line, column }) },
    html("span.dim.id", `${conversation} ${ref}:${line}`),
    html("code", column && "…", marked(text, query), cut && "…"),
  );
}

function marked(text, query) {
  const words = query.startsWith("/") ? null : query.match(/[\p{L}\p{N}_]+/gu);
  if (!words) return text;
  const pieces = text.split(new RegExp(`(${words.join("|")})`, "iu"));
  return pieces.map((piece, at) => (at % 2 ? html("mark", piece) : piece));
}
