// The inbox of what waits for a person: requests for approval, and unknown writes.
//
// A refresh only appends to the queue, or marks an entry as closed where it stands. The open entry
// changes only when the person changes it, and ignores answers just after it appears.

import { get, hasRole, path } from "../api.js";
import { button, emptyState, heading, kbd, withCodeSpans } from "../components.js";
import { h } from "../dom.js";
import { capitalize, count, number } from "../format.js";
import { likeRequests } from "../like-requests.js";
import { announce, runAction } from "../notices.js";
import { INPUT_GUARD_MS } from "../repeated-input.js";
import { approvalCard, approvalOutcome, timeLeft } from "./approval.js";
import { writeCard, writeOutcome } from "./write.js";

const TITLES = { takeover: "needs a person", write: "send a write", turn: "a safety check" };

const approvalEntry = (approval) => ({
  id: approval.id,
  title: capitalize(TITLES[approval.action] ?? approval.action.replaceAll("_", " ")),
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

/** A short label for an entry's outcome, or undefined while it waits for an answer. */
const closed = (entry) => (entry.approval ? approvalOutcome(entry.approval) : writeOutcome(entry));
const subject = (entry) => entry.approval ?? entry.write;

/** Fetches the current state of an entry that is no longer listed as waiting. */
async function fetchUpdate({ id, approval, write }) {
  if (write) return { latest: await get(path`/writes/${write.id}`) };
  const now = (await requestsOf(approval.run)).find((each) => each.id === id);
  return { approval: { ...approval, ...now } };
}

/** The entry that the URL names, waiting or not, or else a message on why there is none. */
async function linkedEntry(query) {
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
  let unlistedWrites = 0;
  let loads = 0;
  let hasLink = Boolean(query.get("run") || query.get("write"));
  let brokenLink = null;
  let guardTimer;

  const mayChange = (entry) =>
    !closed(entry) || entry.approval?.state === "approved" || (entry.write && entry === current);

  async function load() {
    const thisLoad = ++loads;
    const link = hasLink && (await linkedEntry(query));
    const [{ approvals }, { writes, total }] = await Promise.all([
      get("/approvals"),
      get("/writes"),
    ]);
    const waiting = [
      ...approvals.map(approvalEntry),
      ...writes.filter((write) => !write.in_flight).map(writeEntry),
    ];
    const unlistedEntries = [...entries.values()].filter(
      (entry) => mayChange(entry) && !waiting.some(({ id }) => id === entry.id),
    );
    const updates = await Promise.all(unlistedEntries.map(fetchUpdate));
    if (thisLoad !== loads) return; // it may be from before an answer
    const before = current && closed(current);
    unlistedEntries.forEach((entry, index) => Object.assign(entry, updates[index]));
    for (const fresh of waiting)
      entries.set(fresh.id, Object.assign(entries.get(fresh.id) ?? {}, fresh));
    if (current && closed(current) !== before) announce(closed(current));
    unlistedWrites = total - writes.length;
    if (link && !current) followLink(link);
    else if (!current && !brokenLink && openEntries().length) select(openEntries()[0]);
  }

  /** Opens the linked entry and no other. One that has just closed appears on the next load. */
  function followLink(link) {
    if (typeof link === "string") return ([hasLink, brokenLink] = [false, link]);
    if (!entries.has(link.id) && (link.write || closed(link))) entries.set(link.id, link);
    if (entries.has(link.id)) select(entries.get(link.id));
  }

  function select(entry) {
    if (entry === current) return;
    [hasLink, brokenLink] = [false, null];
    current = Object.assign(entry, { ready: false, seen: false });
    clearTimeout(guardTimer);
    guardTimer = setTimeout(() => {
      entry.ready = true;
      redraw();
    }, INPUT_GUARD_MS);
  }

  function show(entry) {
    if (!entry) return;
    select(entry);
    redraw();
    document.querySelector(".request").focus();
    announce(`${entry.title} in ${subject(entry).task}`);
  }

  /** `work` returns the changes to the entry, if there are any. */
  async function answer(entry, work) {
    entry.busy = true;
    redraw();
    await runAction(async () => {
      Object.assign(entry, await work());
      if (closed(entry)) announce(closed(entry));
    });
    entry.busy = false;
    redraw();
  }

  const openEntries = () => [...entries.values()].filter((entry) => !closed(entry));

  function neighbour(step) {
    const ring = [...entries.values()].filter((entry) => entry === current || !closed(entry));
    return ring.at((ring.indexOf(current) + step) % ring.length);
  }

  function clearClosed() {
    for (const entry of entries.values()) if (closed(entry)) entries.delete(entry.id);
    if (closed(current)) current = null;
    if (!current) show(openEntries()[0]);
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
        h("span.muted.small", null, subject(entry).task),
      ],
      () => show(entry),
      {
        key: entry.id,
        class: closed(entry) ? "item closed" : "item",
        "aria-current": String(entry === current),
      },
    );

  /** The link always takes its room, so that its arrival moves no button. */
  function answerTogether() {
    const waiting = openEntries().flatMap(({ approval }) => approval ?? []);
    const like = current.approval ? likeRequests(current.approval, waiting) : [];
    return h(
      "a.button",
      { href: path`#/approvals?like=${like[0]?.id ?? ""}`, class: like.length < 2 ? "absent" : "" },
      "Answer like requests",
    );
  }

  const view = (overview) => [
    heading({
      title: "Inbox",
      below: openEntries().length
        ? `${number(openEntries().length)} waiting for a person`
        : "Nothing is waiting",
      actions: current && [
        hasRole("approve") && answerTogether(),
        button("Clear closed", clearClosed, {
          class: "quiet",
          disabled: openEntries().length === entries.size,
        }),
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
            : emptyState(
                hasLink ? "Loading…" : "This link leads to no request",
                withCodeSpans(brokenLink ?? ""),
              ),
          h(
            "nav.card.list",
            { "aria-label": "Queue" },
            [...entries.values()].map((entry) => item(entry, overview.now)),
            unlistedWrites > 0 &&
              h("p.muted.foot", null, `And ${count(unlistedWrites, "more unknown write")}.`),
          ),
        )
      : emptyState(
          "All clear",
          "Requests for approval and writes with an unknown outcome appear here.",
        ),
  ];

  return { title: "Inbox", load, view, onkey };
}
