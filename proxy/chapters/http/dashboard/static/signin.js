// Signing in. The secret is kept in this origin's storage, since a cookie would go to every port of the host.

const NAME = `secret ${location.pathname}`; // one origin may have several proxies mounted

/** Not relative to the page, whose address may hold a password that fetch would refuse. */
export const address = (path) => `${location.origin}${location.pathname}${path}`;
export const credentials = () => carrying(localStorage.getItem(NAME) ?? "");

// Not Authorization, which a gateway in front may want for its own password.
const carrying = (secret) => ({ "x-api-key": encodeURIComponent(secret) });

/** Spends the ticket in the page's address, if any. One that is refused leaves an earlier sign-in as it was. */
export async function signIn() {
  const place = new URLSearchParams(location.hash.slice(1));
  const ticket = place.get("ticket");
  if (ticket === null) return;
  place.delete("ticket");
  history.replaceState(null, "", `#${place}`);
  const response = await fetch(address("sign-in"), { method: "POST", headers: carrying(ticket) }).catch(() => null);
  if (response?.ok) localStorage.setItem(NAME, (await response.json()).secret);
}

/** Shows either the dashboard or how to sign in to it. */
export const showSignedIn = (signedIn) => document.body.classList.toggle("signed-out", !signedIn);
