// What waits for a person: requests for approval, and unknown writes.
//
// A refresh only appends to the queue, or marks an entry as closed where it stands. The open entry
// changes only when the person changes it, and takes no answer during its first moment on screen.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count, number, sentence } from "../format.js";
import { attempt, speak } from "../notices.js";
import { button, empty, heading, kbd, prose } from "../parts.js";
import { SETTLING_MS } from "../presses.js";
import { approvalCard, approvalOutcome, timeLeft } from "./approval.js";
import { writeCard, writeOutcome } from "./write.js";

const ASKS = { takeover: "needs a person", write: "send a write", turn: "a safety check" };

const approvalEntry = (approval) => ({
  id: approval.id,
  title: sentence(ASKS[approval.action] ?? approval.action.replaceAll("_", " ")),
  approval,
});
/** `write` stays the attempt that was shown, and `latest` is the ledger's entry now. */
const writeEntry = (write) => ({
  id: `${write.id} ${write.attempt}`,
  title: write.state === "unknown" ? "Unknown write" : "Write",
  write,
  latest: write,
});
const requestsOf = async (run) => (await get(path`/runs/${run}/approvals`)).approvals;

/** What it is now, in a few words. Nothing while it waits for an answer. */
const closed = (entry) => (entry.approval ? approvalOutcome(entry.approval) : writeOutcome(entry));
const subject = (entry) => entry.approval ?? entry.write;

/** The changes to an entry that the lists no longer have. */
async function newsOf({ id, approval, write }) {
  if (write) return { latest: await get(path`/writes/${write.id}`) };
  const now = (await requestsOf(approval.run)).find((each) => each.id === id);
  return { approval: { ...approval, ...now } };
}

/** The entry that an address names, waiting or not, or else a sentence on why there is none. */
async function linkedBy(query) {
  try {
    if (query.has("write")) return writeEntry(await get(path`/writes/${query.get("write")}`));
    const last = (await requestsOf(query.get("run"))).at(-1);
    return last ? approvalEntry(last) : "That run has asked for nothing.";
  } catch (error) {
    if (error.code !== "not_found") throw error;
    return error.message;
  }
}

export function inboxPage({ query, redraw }) {
  const entries = new Map(); // by id; each attempt at a write is an entry of its own
  let current = null;
  let unlisted = 0;
  let loads = 0;
  let hasLink = Boolean(query.get("run") || query.get("write"));
  let brokenLink = null;
  let settling;

  const mayChange = (entry) =>
    !closed(entry) || entry.approval?.state === "approved" || (entry.write && entry === current);

  async function load() {
    const mine = ++loads;
    const link = hasLink && (await linkedBy(query));
    const [{ approvals }, { writes, total }] = await Promise.all([
      get("/approvals"),
      get("/writes"),
    ]);
    const waiting = [
      ...approvals.map(approvalEntry),
      ...writes.filter((write) => !write.in_flight).map(writeEntry),
    ];
    const gone = [...entries.values()].filter(
      (entry) => mayChange(entry) && !waiting.some(({ id }) => id === entry.id),
    );
    const news = await Promise.all(gone.map(newsOf));
    if (mine !== loads) return; // it may be from before an answer
    const before = current && closed(current);
    gone.forEach((entry, index) => Object.assign(entry, news[index]));
    for (const fresh of waiting)
      entries.set(fresh.id, Object.assign(entries.get(fresh.id) ?? {}, fresh));
    if (current && closed(current) !== before) speak(closed(current));
    unlisted = total - writes.length;
    if (link && !current) follow(link);
    else if (!current && !brokenLink && open().length) select(open()[0]);
  }

  /** A link opens what it names, or nothing. A request that has just closed is there next time. */
  function follow(link) {
    if (typeof link === "string") return ([hasLink, brokenLink] = [false, link]);
    if (!entries.has(link.id) && (link.write || closed(link))) entries.set(link.id, link);
    if (entries.has(link.id)) select(entries.get(link.id));
  }

  function select(entry) {
    if (entry === current) return;
    [hasLink, brokenLink] = [false, null];
    current = Object.assign(entry, { ready: false, seen: false });
    clearTimeout(settling);
    settling = setTimeout(() => {
      entry.ready = true;
      redraw();
    }, SETTLING_MS);
  }

  function show(entry) {
    if (!entry) return;
    select(entry);
    redraw();
    document.querySelector(".request").focus();
    speak(`${entry.title} in ${subject(entry).task}`);
  }

  /** `work` returns the changes to the entry, if there are any. */
  async function answer(entry, work) {
    entry.busy = true;
    redraw();
    await attempt(async () => {
      Object.assign(entry, await work());
      if (closed(entry)) speak(closed(entry));
    });
    entry.busy = false;
    redraw();
  }

  const open = () => [...entries.values()].filter((entry) => !closed(entry));

  function neighbour(step) {
    const ring = [...entries.values()].filter((entry) => entry === current || !closed(entry));
    return ring.at((ring.indexOf(current) + step) % ring.length);
  }

  function tidy() {
    for (const entry of entries.values()) if (closed(entry)) entries.delete(entry.id);
    if (closed(current)) current = null;
    if (!current) show(open()[0]);
    redraw();
  }

  /** A and D only move the focus, so that no single stray key answers a request. */
  function onkey({ key }) {
    const focus = (selector) => document.querySelector(selector)?.focus();
    const act = {
      j: () => show(neighbour(1)),
      k: () => show(neighbour(-1)),
      a: () => focus("#approve"),
      d: () => focus("#reason"),
    }[key.toLowerCase()];
    if (current) act?.();
    return Boolean(act);
  }

  function card(entry, { now, holds }) {
    const state = {
      entry,
      now,
      hold: holds.find(({ target }) => target === subject(entry).run),
      redraw,
      closed: closed(entry),
      answer: (work) => answer(entry, work),
    };
    state.locked = Boolean(state.closed || entry.busy || !entry.ready);
    return h(
      "article.card.request",
      { key: entry.id, tabindex: -1, "aria-label": `${entry.title} in ${subject(entry).task}` },
      (entry.approval ? approvalCard : writeCard)(state),
    );
  }

  const item = (entry, now) =>
    button(
      [
        h(
          "span.row.apart",
          null,
          h("span.name.clipped", null, entry.title),
          h(
            "span.muted.small.unbroken",
            null,
            closed(entry) || (entry.approval && timeLeft(entry.approval, now)),
          ),
        ),
        h("span.muted.small.clipped", null, subject(entry).task),
      ],
      () => show(entry),
      {
        key: entry.id,
        class: closed(entry) ? "item closed" : "item",
        "aria-current": String(entry === current),
      },
    );

  const view = (overview) => [
    heading({
      title: "Inbox",
      below: open().length ? `${number(open().length)} waiting for a person` : "Nothing is waiting",
      actions: current && [
        button("Clear closed", tidy, { class: "quiet", disabled: open().length === entries.size }),
        button(["Next ", kbd("J")], () => show(neighbour(1)), {
          disabled: neighbour(1) === current,
          "data-repeats": true,
        }),
      ],
    }),
    current || hasLink || brokenLink
      ? h(
          "div.split.inbox",
          null,
          current
            ? card(current, overview)
            : empty(hasLink ? "Loading…" : "This link leads to no request", prose(brokenLink ?? "")),
          h(
            "nav.card.list",
            { "aria-label": "Queue" },
            [...entries.values()].map((entry) => item(entry, overview.now)),
            unlisted > 0 &&
              h("p.muted.foot", null, `And ${count(unlisted, "more unknown write")}.`),
          ),
        )
      : empty("All clear", "Requests for approval and writes with an unknown outcome appear here."),
  ];

  return { title: "Inbox", load, view, onkey };
}
