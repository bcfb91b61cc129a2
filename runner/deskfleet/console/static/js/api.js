// The JSON API, and who is signed in. The token is traded for a cookie, and is never stored.

const ROOT = "/api/v1";
const ROLES = ["view", "approve", "operate"];
const PATIENCE_MS = 10_000;

export class ApiError extends Error {
  constructor({ code, cause, cure }) {
    super([cause, cure].filter(Boolean).join(" "));
    this.code = code;
  }
}

export const session = Object.assign(new EventTarget(), { user: null });
export const may = (role) => ROLES.indexOf(session.user?.role) >= ROLES.indexOf(role);

/** As a template tag, it keeps each value within one segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
export const address = (route) => ROOT + route;

export async function request(route, options) {
  const response = await fetch(address(route), options).catch(() => {
    throw new ApiError({ code: "unreachable", cause: "The console's server did not answer." });
  });
  if (response.status < 400) return response;
  const fallback = { code: "unavailable", cause: `The server answered ${response.status}.` };
  const error = new ApiError((await response.json().catch(() => null))?.error ?? fallback);
  if (response.status === 401 || error.code === "csrf") forget();
  throw error;
}

export async function get(route, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const signal = AbortSignal.timeout(PATIENCE_MS);
  return (await request(given.size ? `${route}?${given}` : route, { signal })).json();
}

/** Never retried: what failed to answer may still have happened. */
export async function send(route, body = {}, method = "POST") {
  const headers = {
    "Content-Type": "application/json",
    "X-CSRF-Token": localStorage.getItem("csrf"),
  };
  const response = await request(route, { method, headers, body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new ApiError({ code: "token", cause: "That is not a token." });
  const headers = { Authorization: `Bearer ${token}` };
  const { csrf, ...user } = await (await request("/session", { method: "POST", headers })).json();
  localStorage.setItem("csrf", csrf);
  become(user);
}

export async function resume() {
  if (localStorage.getItem("csrf")) become(await get("/session"));
}

export async function signOut() {
  await send("/session", {}, "DELETE");
  forget();
}

function forget() {
  if (!session.user) return;
  localStorage.removeItem("csrf");
  become(null);
}

function become(user) {
  session.user = user;
  session.dispatchEvent(new Event("change"));
}
