// The JSON API's client and session. The token is exchanged for a cookie, and is never stored.
//
// A browser's tabs share that cookie, so they follow each other's sign-in. A tab sends only the
// CSRF token that came with the name that it shows, so the server refuses an out-of-date tab.

const ROOT = "/api/v1";
const ROLES = ["view", "approve", "operate"];
const TIMEOUT_MS = 10_000;

export class ApiError extends Error {
  constructor({ code, cause, cure, problems = [] }) {
    super([cause, cure].filter(Boolean).join(" "));
    this.code = code;
    this.problems = problems; // of a file or a correction, by line
  }
}

let csrf = null;

export const session = Object.assign(new EventTarget(), { user: null });
/** `run` stands beside the ladder of the other roles, and only `operate` includes it. */
export const hasRole = (role) =>
  role === "run"
    ? ["run", "operate"].includes(session.user?.role)
    : ROLES.indexOf(session.user?.role) >= ROLES.indexOf(role);

/** A template tag that URL-encodes each value, so that it stays within one path segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
export const apiUrl = (route) => ROOT + route;

export async function request(route, options) {
  const sentWith = csrf;
  const response = await fetch(apiUrl(route), options).catch(() => {
    throw new ApiError({ code: "unreachable", cause: "The console's server did not answer." });
  });
  if (response.status < 400) return response;
  const fallback = { code: "unavailable", cause: `The server answered ${response.status}.` };
  const error = new ApiError((await response.json().catch(() => null))?.error ?? fallback);
  if (response.status === 401 || error.code === "csrf") clearSession(sentWith);
  throw error;
}

export async function get(route, query = {}) {
  const params = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  return (await request(params.size ? `${route}?${params}` : route, { signal })).json();
}

/** Sends a change. It is never retried, since an unanswered request may have taken effect. */
export async function send(route, body = {}, method = "POST") {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrf };
  const response = await request(route, { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

/** Sends a file of {name, data}. Like any change, it is never retried. */
export async function sendFile(route, { name, data }) {
  const headers = { "Content-Type": "application/octet-stream", "X-CSRF-Token": csrf };
  const options = { method: "POST", headers, body: data };
  return (await request(`${route}?${new URLSearchParams({ name })}`, options)).json();
}

export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new ApiError({ code: "token", cause: "That is not a token." });
  const headers = { Authorization: `Bearer ${token}` };
  const answer = await (await request("/session", { method: "POST", headers })).json();
  localStorage.setItem("csrf", answer.csrf);
  setUser({ name: answer.name, role: answer.role, run: answer.run }, answer.csrf);
}

/** Adopts the browser's current session, whichever tab signed in. */
export async function restoreSession() {
  const stored = localStorage.getItem("csrf");
  const user = stored && (await get("/session"));
  if (stored !== localStorage.getItem("csrf")) return restoreSession();
  if (user?.name === session.user?.name && user?.role === session.user?.role) csrf = stored;
  else setUser(user, stored);
}

export async function signOut() {
  const endedCsrf = csrf;
  await send("/session", {}, "DELETE");
  clearSession(endedCsrf);
}

/** Forgets the session with this CSRF token, unless a newer one has replaced it. */
function clearSession(endedCsrf) {
  if (!session.user || endedCsrf !== csrf) return;
  if (localStorage.getItem("csrf") === endedCsrf) localStorage.removeItem("csrf");
  setUser(null, null);
}

function setUser(user, csrfToken) {
  [session.user, csrf] = [user, csrfToken];
  session.dispatchEvent(new Event("change"));
}
