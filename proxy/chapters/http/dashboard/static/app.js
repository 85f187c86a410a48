// Polls the proxy's state, and draws the place that the URL names.

import { conversationPage } from "./conversation.js";
import { card, html, note, refusal, show } from "./dom.js";
import { liveRequests, status } from "./live.js";
import { ask, go, ifRefused, link, Outage, Visit } from "./places.js";
import { rulesLink, rulesPage } from "./rules.js";
import { searchResults } from "./search.js";
import { sidebar } from "./sidebar.js";
import { signIn } from "./signin.js";

const PAUSE = 700; // milliseconds between polls

let state = { live: [] };
let listing = null;
let visit = null;
let drawn = null; // the visit that the page shows
let lastSeen = ""; // the state that it shows; empty if it has to be drawn again
let lastDrawing = 0;

async function draw() {
  const [drawing, current] = [++lastDrawing, visit];
  const content = await page(current).catch(ifRefused(refusal));
  if (drawing !== lastDrawing) return;
  show("conversations", sidebar(listing, state.live, current.place.conversation));
  show("page", html("div.page", { key: current.place.conversation }, content));
  if (current !== drawn) scrollFor(current.place, drawn?.place);
  drawn = current;
  document.title = title(current.place);
}

function title({ conversation, tab }) {
  const textOf = (selector) => document.querySelector(`#page ${selector}`)?.textContent;
  const section = conversation && !tab ? "Overview" : textOf(".card h2");
  return [section, textOf("h1"), "chapters"].filter(Boolean).join(" · ");
}

async function page(current) {
  listing ??= await ask("api/conversations");
  const { place } = current;
  if (place.rules) return rulesPage(current);
  if (place.query && !place.conversation) return searchResults(current);
  const newest = listing.conversations.toSorted((one, other) => other.updated - one.updated)[0];
  current.settle({ conversation: place.conversation ?? newest?.id });
  if (place.conversation) return conversationPage(current);
  return card("No conversations yet", null, note(`Set your harness's base URL to ${location.origin}/v1.`));
}

/** Going back returns to where the reader was. Another bar of a chart, or more results, is not a new page. */
function scrollFor(place, previous) {
  const pageOf = (each) => link({ ...each, limit: "", request: each.tab && each.request });
  const found = document.querySelector(".found mark") ?? document.querySelector(".found");
  if (history.state?.scroll != null) scrollTo(0, history.state.scroll);
  else if (found) found.scrollIntoView({ block: "center" });
  else if (previous && pageOf(previous) !== pageOf(place)) scrollTo(0, 0);
}

/** What is on the page stays through an outage, unless it belongs to another place. */
function waitOut(error) {
  if (!(error instanceof Outage)) throw error;
  lastSeen = "";
  show("status", status(null));
  show("live");
  if (visit !== drawn) show("page", note("This page will load when the proxy answers again."));
}

async function poll() {
  const [latest, changes] = await Promise.all([ask("state.json"), ask("api/changes")]);
  state = latest;
  show("status", status(state));
  show("live", liveRequests(state.live));
  show("rules", rulesLink(changes.rules));
  const minute = Math.floor(Date.now() / 60_000); // for "3 min ago"
  const seen = JSON.stringify([state.started, state.totals.requests, state.live.length, changes, minute, innerWidth]);
  if (seen === lastSeen) return;
  lastSeen = seen;
  listing = await ask("api/conversations");
  await draw();
}

async function arrive() {
  await signIn();
  visit = new Visit();
}

document.getElementById("search").addEventListener("submit", (event) => {
  event.preventDefault();
  go({ query: event.target.query.value.trim() });
});
history.scrollRestoration = "manual"; // the browser would restore it before the page is drawn
addEventListener("scrollend", () => visit === drawn && history.replaceState({ scroll: scrollY }, ""));
addEventListener("hashchange", () => arrive().then(draw).catch(waitOut));

await arrive();
for (;;) {
  if (!(document.hidden && lastSeen)) await poll().catch(waitOut).catch(reportError);
  await new Promise((resume) => setTimeout(resume, PAUSE));
}
