// The page's whole state is in the URL's fragment, so that each place can be linked to and gone back to.

import { address, credentials, showSignedIn } from "./signin.js";

const encode = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const link = (place) => `#${encode(place)}`;
export const go = (place) => location.assign(link(place));

/** Asks the proxy. `path` is relative to /chapters/. Throws the proxy's own message if it refuses. */
export const ask = (path, values = {}) => call(`${path}?${encode(values)}`);
export const post = (path, values = {}) => call(path, { method: "POST", body: JSON.stringify(values) });
export const steer = (conversation, verb, values) => post(`steer/${encodeURIComponent(conversation)}/${verb}`, values);

async function call(path, options) {
  const response = await fetch(address(path), { ...options, headers: credentials() });
  showSignedIn(response.status !== 401);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}
