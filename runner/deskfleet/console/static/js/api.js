// The JSON API, and who is signed in. The token is traded for a cookie, and is never stored.
//
// A browser's tabs share that cookie, so they follow each other's sign-in. A tab sends only the CSRF
// token that it got with the name that it shows, so the server refuses one that has fallen behind.

const ROOT = "/api/v1";
const ROLES = ["view", "approve", "operate"];
const PATIENCE_MS = 10_000;

export class ApiError extends Error {
  constructor({ code, cause, cure }) {
    super([cause, cure].filter(Boolean).join(" "));
    this.code = code;
  }
}

let csrf = null;

export const session = Object.assign(new EventTarget(), { user: null });
export const may = (role) => ROLES.indexOf(session.user?.role) >= ROLES.indexOf(role);

/** As a template tag, it keeps each value within one segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
export const address = (route) => ROOT + route;

export async function request(route, options) {
  const sentWith = csrf;
  const response = await fetch(address(route), options).catch(() => {
    throw new ApiError({ code: "unreachable", cause: "The console's server did not answer." });
  });
  if (response.status < 400) return response;
  const fallback = { code: "unavailable", cause: `The server answered ${response.status}.` };
  const error = new ApiError((await response.json().catch(() => null))?.error ?? fallback);
  if (response.status === 401 || error.code === "csrf") forget(sentWith);
  throw error;
}

export async function get(route, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const signal = AbortSignal.timeout(PATIENCE_MS);
  return (await request(given.size ? `${route}?${given}` : route, { signal })).json();
}

/** Never retried: what failed to answer may still have happened. */
export async function send(route, body = {}, method = "POST") {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrf };
  const response = await request(route, { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new ApiError({ code: "token", cause: "That is not a token." });
  const headers = { Authorization: `Bearer ${token}` };
  const answer = await (await request("/session", { method: "POST", headers })).json();
  localStorage.setItem("csrf", answer.csrf);
  become({ name: answer.name, role: answer.role }, answer.csrf);
}

/** Takes on the browser's sign-in, whichever tab made it. */
export async function resume() {
  const stored = localStorage.getItem("csrf");
  const user = stored && (await get("/session"));
  if (stored !== localStorage.getItem("csrf")) return resume();
  if (user?.name === session.user?.name && user?.role === session.user?.role) csrf = stored;
  else become(user, stored);
}

export async function signOut() {
  const ended = csrf;
  await send("/session", {}, "DELETE");
  forget(ended);
}

/** The end of one session leaves a later one alone. */
function forget(ended) {
  if (!session.user || ended !== csrf) return;
  if (localStorage.getItem("csrf") === ended) localStorage.removeItem("csrf");
  become(null, null);
}

function become(user, proof) {
  [session.user, csrf] = [user, proof];
  session.dispatchEvent(new Event("change"));
}
