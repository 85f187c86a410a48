// The view that one request showed the model, message by message.

import { card, html, note } from "./dom.js";
import { count, plural } from "./format.js";
import { ask, ifRefused, link } from "./places.js";

const FORMS = { toc: "table of contents", hidden: "hidden from the harness" };
const COLOURS = { user: "user", assistant: "assistant", tool: "results", system: "header" };

export async function modelView({ requests, request, place, visit }) {
  if (!request) return note("No request of this conversation has finished.");
  visit.settle({ request: request.id });
  const neighbour = (offset, label) => {
    const other = requests[requests.indexOf(request) + offset];
    return other && html("a", { key: label, href: link({ ...place, request: other.id }) }, label);
  };
  const view = visit.once("view", () => ask(`api/requests/${request.id}/view`));
  const body = await view.then(rows, ifRefused((error) => note(request.failure || error.message)));
  const title = `View at m${request.length}: ${count(request.prompt ?? request.metered)} tokens`;
  return card(title, html("p.paging", neighbour(-1, "← Earlier"), neighbour(1, "Later →")), body);
}

/** `conversation` holds the request's messages now. A side request's have moved to a branch. */
function rows({ conversation, system, tools, added_tools: added, messages }) {
  const message = ({ number, role, form, text }) => {
    const shortened = ["stub", "preview", "pointer", "tidied"].includes(form);
    const original = link({ conversation, tab: "archive", ref: `m${number}` });
    const name = form === "toc" ? role : `m${number} ${role}`;
    const colour = form === "toc" ? "toc" : COLOURS[role];
    const badge = form !== "whole" && badgeFor(form);
    const footer = shortened && html("a", { href: original }, "Open the original");
    return row(colour, name, text, badge, footer, form === "toc");
  };
  return [
    system && row("header", "system", system),
    tools.length && row("tools", plural(tools.length, "tool"), JSON.stringify(tools, null, 2)),
    added.length && row("tools", plural(added.length, "tool"), JSON.stringify(added, null, 2), badgeFor("hidden")),
    messages.map(message),
  ];
}

const badgeFor = (form) => html("span.badge", FORMS[form] ?? form);

function row(colour, name, text, badge, footer, open) {
  const excerpt = html("span.excerpt", text.slice(0, 200));
  const summary = html("summary", html(`i.swatch.${colour}`), html("span.id", name), badge, excerpt);
  return html("details.message", { open }, summary, html("pre", text), footer);
}
