// The places that match a query, in one conversation or in all of them.

import { card, html, marked } from "./dom.js";
import { count, date } from "./format.js";
import { ask, link } from "./places.js";

const PAGE = 50;

export async function searchResults(visit) {
  const { query, conversation } = visit.place;
  const limit = Number(visit.place.limit) || PAGE;
  const {
    places,
    tally,
    has_more: hasMore,
  } = await visit.once("search", () => ask("api/search", { query, conversation, limit }));
  const more = hasMore && html("a.button", { href: link({ ...visit.place, limit: 2 * limit }) }, "Show more");
  return card(`Matches for ${query}`, html("span.dim.tally", tally), places.map(result), html("p.paging", more));
}

function result({ conversation, ref, title, time, copies, line, column, text, cut, match: [start, end] }) {
  const facts = [title, date(time), copies > 1 && `one of ${count(copies)} places with this line`];
  return html(
    "a.item.hit",
    { href: link({ conversation, tab: "archive", ref, line, column: column + start, size: end - start }) },
    html(
      "span.dim",
      html("span.id", `${conversation}/${ref}:${line}`),
      facts.map((fact) => fact && ` · ${fact}`),
    ),
    html("code", column && "…", marked(text, start, end - start), cut && "…"),
  );
}
