// Routes by the address's fragment, and keeps the page current.
//
// A page is a function of {id, query, redraw} that returns {title, load, view, onkey}, of which
// only `title` and `view` are needed. `view` is given the overview that all pages share.

import { ApiError, get, resume, session, signIn } from "./api.js";
import { bar } from "./bar.js";
import { h, patch } from "./dom.js";
import { count } from "./format.js";
import { attempt, showConnection, speak } from "./notices.js";
import { batchPage } from "./pages/batch.js";
import { batchesPage } from "./pages/batches.js";
import { drivePage } from "./pages/drive.js";
import { inboxPage } from "./pages/inbox.js";
import { runPage } from "./pages/run.js";
import { signInPage } from "./pages/sign-in.js";
import { wallPage } from "./pages/wall.js";
import { empty, prose } from "./parts.js";
import { ignoreRepeatedPresses } from "./presses.js";

const PAGES = new Map(
  Object.entries({
    batches: batchesPage,
    batch: batchPage,
    live: wallPage,
    inbox: inboxPage,
    run: runPage,
    drive: drivePage,
  }),
);
const REFRESH_MS = 1000;
const main = document.querySelector("main");
const nowhere = () => ({ title: "Not found", view: () => failure("There is no such page.") });
const failure = (why) =>
  empty("This cannot be shown", prose(why), " ", h("a", { href: "#/batches" }, "See all batches"));

let shown; // {name, page, loaded, problem}
let overview = null;
let updated = null;
let round = 0;
let timer;

function open(page, name) {
  shown = { name, page, loaded: !session.user, problem: null };
  document.querySelector("dialog").close();
  patch(main, null);
  draw();
  scrollTo(0, 0);
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
  speak(page.title);
  refresh();
}

function route() {
  if (!session.user) return open(signInPage({ redraw: draw }));
  const [place, search] = location.hash.slice(2).split("?");
  const [name, id] = (place || "batches").split("/");
  open(
    (PAGES.get(name) ?? nowhere)({ id, query: new URLSearchParams(search), redraw: draw }),
    name,
  );
}

function draw() {
  const { name, page, loaded, problem } = shown;
  const waiting = session.user && overview ? overview.approvals + overview.unknown_writes : 0;
  document.title = `${waiting ? `(${waiting}) ` : ""}${page.title} · deskfleet`;
  patch(
    document.getElementById("bar"),
    session.user && bar(name, overview?.running.length, waiting),
  );
  if (loaded) patch(main, page.view(overview));
  else patch(main, problem ? failure(problem) : h("p.loading.muted", null, "Loading…"));
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  if (!session.user) return showConnection(null);
  const current = shown;
  try {
    const [fresh] = await Promise.all([get("/overview"), current.page.load?.()]);
    if (mine !== round) return;
    if (fresh.approvals > overview?.approvals)
      speak(`${count(fresh.approvals, "request")} waiting in the inbox.`);
    [overview, updated, current.loaded] = [fresh, new Date(), true];
    showConnection(null);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (mine !== round) return;
    current.problem = error.message;
    const lead = error.code === "unreachable" ? "Disconnected." : error.message;
    if (current.loaded)
      showConnection(
        `${lead} This is how things stood at ${updated.toLocaleTimeString()}. Trying again…`,
      );
  } finally {
    if (mine === round) timer = setTimeout(refresh, document.hidden ? 5 * REFRESH_MS : REFRESH_MS);
  }
  draw();
}

/** `serve` prints an address that holds a token. It leaves the address bar before it is used. */
async function enter() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", "/");
  try {
    if (token) await signIn(token);
    else if (session.user) route();
    else await resume();
    if (!session.user) route();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    open(signInPage({ redraw: draw, problem: error.message }));
  }
}

async function followOtherTab() {
  const before = session.user;
  await resume();
  if (session.user && session.user !== before)
    return `Another tab signed in, so this one now acts as ${session.user.name}.`;
}

function onkey(event) {
  const typing = event.target.closest("input, textarea, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !shown?.loaded) return;
  if (shown.page.onkey?.(event)) event.preventDefault();
}

session.addEventListener("change", route);
addEventListener("hashchange", enter);
addEventListener("storage", () => attempt(followOtherTab));
addEventListener("stale", refresh);
addEventListener("keydown", onkey);
document.addEventListener("visibilitychange", () => shown && refresh());
ignoreRepeatedPresses();
enter();
