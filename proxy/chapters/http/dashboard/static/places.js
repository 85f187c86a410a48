// The page's whole state is in the URL's fragment, so that each place can be linked to and gone back to.

import { address, credentials, showSignedIn } from "./signin.js";

const encode = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const link = (place) => `#${encode(place)}`;
export const go = (place) => location.assign(link(place));

/** One stay at a place, during which the page is drawn many times. */
export class Visit {
  #answers = new Map();
  place = here();

  /** Writes a default into the address, so that neither new requests nor a bookmark lead elsewhere. */
  settle(values) {
    const isCurrent = link(this.place) === link(here());
    const before = link(this.place);
    Object.assign(this.place, values);
    if (isCurrent && link(this.place) !== before) history.replaceState(history.state, "", link(this.place));
  }

  /** Runs `load` for the first drawing only, or again if the proxy was away. */
  once(name, load) {
    const forgetOutage = (error) => {
      if (error instanceof Outage) this.#answers.delete(name);
      throw error;
    };
    if (!this.#answers.has(name)) this.#answers.set(name, load().catch(forgetOutage));
    return this.#answers.get(name);
  }
}

/** The proxy did not answer, or wants a new sign-in. Unlike a refusal, that passes. */
export class Outage extends Error {}

/** Returns a handler that draws a refusal with `draw`, and lets an outage through. */
export const ifRefused = (draw) => (error) => {
  if (error instanceof Outage) throw error;
  return draw(error);
};

/** Asks the proxy. `path` is relative to /chapters/. Throws the proxy's own message if it refuses. */
export const ask = (path, values = {}) => call(`${path}?${encode(values)}`);
export const post = (path, values = {}) => call(path, { method: "POST", body: JSON.stringify(values) });
export const steer = (conversation, verb, values) => post(`steer/${encodeURIComponent(conversation)}/${verb}`, values);

async function call(path, options) {
  const away = () => Promise.reject(new Outage("The proxy is not answering."));
  const response = await fetch(address(path), { ...options, headers: credentials() }).catch(away);
  const answer = await response.json().catch(away);
  showSignedIn(response.status !== 401);
  if (!response.ok) throw new (response.status === 401 ? Outage : Error)(answer.error.message);
  return answer;
}
