// The console's entry point: routes by the URL's fragment, and polls to keep the page current.
//
// A page is a function of {id, query, redraw} that returns {title, load, view, onkey, anchored}, of
// which only `title` and `view` are needed. `view` is given the overview that all pages share, or
// null for the role `run`. An `anchored` page scrolls to make up for what a refresh moves.

import { ApiError, get, hasRole, restoreSession, session, signIn } from "./api.js";
import { emptyState, withCodeSpans } from "./components.js";
import { h, patch } from "./dom.js";
import { ignoreStrayDrops } from "./file-picker.js";
import { count } from "./format.js";
import { navBar } from "./nav-bar.js";
import { announce, runAction, showConnection } from "./notices.js";
import { approvalsPage } from "./pages/approvals.js";
import { batchPage } from "./pages/batch.js";
import { batchesPage } from "./pages/batches.js";
import { inboxPage } from "./pages/inbox.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { livePage } from "./pages/live.js";
import { runPage } from "./pages/run.js";
import { signInPage } from "./pages/sign-in.js";
import { takeoverPage } from "./pages/takeover.js";
import { ignoreRepeatedPresses } from "./repeated-input.js";
import { dropAnchorMargins, keepingPlace } from "./scroll-anchor.js";

const PAGES = new Map(
  Object.entries({
    jobs: jobsPage,
    job: jobPage,
    batches: batchesPage,
    batch: batchPage,
    live: livePage,
    inbox: inboxPage,
    approvals: approvalsPage,
    run: runPage,
    drive: takeoverPage,
  }),
);
const RUN_ROLE_PAGES = ["jobs", "job", "batch"];
const REFRESH_MS = 1000;
const main = document.querySelector("main");
const homePage = () => (hasRole("view") ? "batches" : "jobs");
const notFoundPage = () => ({
  title: "Not found",
  view: () => errorView("There is no such page."),
});
const errorView = (why) =>
  emptyState(
    "This cannot be shown",
    withCodeSpans(why),
    " ",
    h("a", { href: `#/${homePage()}` }, `See all ${homePage()}`),
  );

let active; // {name, page, loaded, problem}
let overview = null;
let updatedAt = null;
let refreshCount = 0;
let timer;

function openPage(page, name) {
  active = { name, page, loaded: !session.user, problem: null };
  document.querySelector("dialog").close();
  patch(main, null);
  dropAnchorMargins();
  draw();
  scrollTo(0, 0);
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
  announce(page.title);
  refresh();
}

function route() {
  if (!session.user) return openPage(signInPage({ redraw: draw }));
  const { run } = session.user; // the link that `deskfleet login` prints is for this page alone
  if (run) return openPage(takeoverPage({ id: run }), "drive");
  const [target, search] = location.hash.slice(2).split("?");
  const [name, id] = (target || homePage()).split("/");
  const page = (hasRole("view") || RUN_ROLE_PAGES.includes(name)) && PAGES.get(name);
  openPage((page || notFoundPage)({ id, query: new URLSearchParams(search), redraw: draw }), name);
}

function draw() {
  const { name, page, loaded, problem } = active;
  const waiting = session.user && overview ? overview.approvals + overview.unknown_writes : 0;
  document.title = `${waiting ? `(${waiting}) ` : ""}${page.title} · deskfleet`;
  patch(
    document.getElementById("bar"),
    session.user && !session.user.run && navBar(name, overview?.running.length, waiting),
  );
  if (loaded) patch(main, page.view(overview));
  else patch(main, problem ? errorView(problem) : h("p.loading.muted", null, "Loading…"));
}

/** `event` is what asked for it, unless the timer did. */
async function refresh(event) {
  clearTimeout(timer);
  const thisRefresh = ++refreshCount;
  if (!session.user) return showConnection(null);
  const current = active;
  try {
    const [fresh] = await Promise.all([
      session.user.run || !hasRole("view") ? null : get("/overview"),
      current.page.load?.(),
    ]);
    if (thisRefresh !== refreshCount) return;
    if (fresh?.approvals > overview?.approvals)
      announce(`${count(fresh.approvals, "request")} waiting in the inbox.`);
    [overview, updatedAt, current.loaded] = [fresh, new Date(), true];
    showConnection(null);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (thisRefresh !== refreshCount) return;
    current.problem = error.message;
    const lead = error.code === "unreachable" ? "Disconnected." : error.message;
    if (current.loaded)
      showConnection(
        `${lead} This is how things stood at ${updatedAt.toLocaleTimeString()}. Trying again…`,
      );
  } finally {
    if (thisRefresh === refreshCount)
      timer = setTimeout(refresh, document.hidden ? 5 * REFRESH_MS : REFRESH_MS);
  }
  if (current.page.anchored) keepingPlace(draw, Boolean(event));
  else draw();
}

/** Signs in or routes. A token in the URL, as `serve` prints, is first removed from history. */
async function handleLocation() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", "/");
  try {
    if (token) await signIn(token);
    else if (session.user) route();
    else await restoreSession();
    if (!session.user) route();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    openPage(signInPage({ redraw: draw, problem: error.message }));
  }
}

async function followOtherTab() {
  const before = session.user;
  await restoreSession();
  if (session.user && session.user !== before)
    return `Another tab signed in, so this one now acts as ${session.user.name}.`;
}

function onkey(event) {
  const typing = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !active?.loaded) return;
  if (active.page.onkey?.(event)) event.preventDefault();
}

session.addEventListener("change", route);
addEventListener("hashchange", handleLocation);
addEventListener("storage", () => runAction(followOtherTab));
addEventListener("stale", refresh);
addEventListener("keydown", onkey);
document.addEventListener("visibilitychange", () => active && refresh());
ignoreRepeatedPresses();
ignoreStrayDrops();
handleLocation();
