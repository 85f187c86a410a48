// Polls the proxy's state, and draws the place that the URL names.

import { conversationPage } from "./conversation.js";
import { card, fill, note, refusal } from "./dom.js";
import { liveRequests, status } from "./live.js";
import { ask, go, here } from "./places.js";
import { countWaiting, rulesPage } from "./rules.js";
import { searchResults } from "./search.js";
import { sidebar } from "./sidebar.js";
import { signIn } from "./signin.js";

const PAUSE = 700; // milliseconds between polls
const part = (id) => document.getElementById(id);

let state = { live: [] };
let listing = { conversations: [], total: 0 };
let lastSeen = "";
let lastDrawing = 0;

async function draw() {
  const drawing = ++lastDrawing;
  const place = here();
  const newest = listing.conversations.toSorted((one, other) => other.updated - one.updated)[0];
  const id = place.conversation ?? (place.query || place.rules ? undefined : newest?.id);
  fill(part("conversations"), sidebar(listing, state.live, id));
  const content = await page(id, place).catch(refusal);
  if (drawing !== lastDrawing) return;
  fill(part("page"), content);
  part("page").querySelector(".found")?.scrollIntoView({ block: "center" });
}

async function page(id, place) {
  if (id) return conversationPage(id, place);
  if (place.rules) return rulesPage();
  if (place.query) return searchResults(place.query);
  return card("No conversations yet", null, note(`Set your harness's base URL to ${location.origin}/v1.`));
}

async function poll() {
  try {
    state = await ask("state.json");
    fill(part("status"), status(state));
    fill(part("live"), liveRequests(state.live));
    const minute = Math.floor(Date.now() / 60_000); // for "3 min ago"
    const seen = [state.started, state.totals.requests, state.live.length, minute].join();
    if (seen !== lastSeen) await refresh();
    lastSeen = seen;
  } catch {
    fill(part("status"), status(null));
    fill(part("live"));
    if (document.body.matches(".signed-out")) lastDrawing = 0; // so that signing in draws any place afresh
  }
}

/** Someone who is reading is not disturbed: only the overview follows new requests. */
async function refresh() {
  listing = await ask("api/conversations");
  const { conversation, tab, query, rules } = here();
  if (lastDrawing && (tab || query || rules)) fill(part("conversations"), sidebar(listing, state.live, conversation));
  else await draw();
  await countWaiting();
}

part("search").addEventListener("submit", (event) => {
  event.preventDefault();
  go({ query: event.target.query.value.trim() });
});
addEventListener("hashchange", () => signIn().then(draw));

await signIn();
for (;;) {
  if (!(document.hidden && lastSeen)) await poll();
  await new Promise((resume) => setTimeout(resume, PAUSE));
}
