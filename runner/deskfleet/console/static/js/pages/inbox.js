// What waits for a person: requests for approval, and unknown writes.
//
// A refresh only appends to the queue, or marks an entry as closed where it stands. The open entry
// changes only when the person changes it, and takes no answer during its first moment on screen.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, number, sentence } from "../format.js";
import { attempt, speak } from "../notices.js";
import { button, empty, heading, kbd } from "../parts.js";
import { approvalCard, timeLeft } from "./approval.js";
import { writeCard } from "./write.js";

const SETTLING_MS = 600;
const ASKS = { takeover: "needs a person", write: "send a write", turn: "a safety check" };

export function inboxPage({ query, redraw }) {
  const entries = new Map(); // by id; each attempt at a write is an entry of its own
  let current = null;
  let unlisted = 0;
  let settling;

  async function load() {
    const [{ approvals }, { writes, total }] = await Promise.all([
      get("/approvals"),
      get("/writes"),
    ]);
    const waiting = [
      ...approvals.map((approval) => ({
        id: approval.id,
        title: sentence(ASKS[approval.action] ?? approval.action.replaceAll("_", " ")),
        approval,
      })),
      ...writes
        .filter((write) => !write.in_flight)
        .map((write) => ({ id: `${write.id} ${write.attempt}`, title: "Unknown write", write })),
    ];
    for (const entry of entries.values()) entry.gone = true;
    for (const fresh of waiting)
      entries.set(fresh.id, Object.assign(entries.get(fresh.id) ?? {}, fresh, { gone: false }));
    if (current?.gone && !current.outcome && !current.busy)
      speak("This request is no longer waiting.");
    unlisted = total - writes.length;
    const linked = ({ approval, write }) =>
      approval ? approval.run === query.get("run") : write.id === query.get("write");
    const first = waiting.find(linked) ?? waiting[0];
    if (!current && first) select(entries.get(first.id));
  }

  function select(entry) {
    if (entry === current) return;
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

  /** `work` returns the entry's outcome in a word, or nothing if it stays open. */
  async function answer(entry, work) {
    entry.busy = true;
    redraw();
    await attempt(async () => {
      entry.outcome = await work();
      if (entry.outcome) speak(entry.outcome);
    });
    entry.busy = false;
    redraw();
  }

  const closed = (entry) => entry.outcome ?? (entry.gone && "No longer waiting");
  const subject = (entry) => entry.approval ?? entry.write;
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

  function card(entry, now) {
    const state = {
      entry,
      now,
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

  const view = ({ now }) => [
    heading({
      title: "Inbox",
      below: open().length ? `${number(open().length)} waiting for a person` : "Nothing is waiting",
      actions: current && [
        button("Clear closed", tidy, { class: "quiet", disabled: open().length === entries.size }),
        button(["Next ", kbd("J")], () => show(neighbour(1)), {
          disabled: neighbour(1) === current,
        }),
      ],
    }),
    current
      ? h(
          "div.split.inbox",
          null,
          card(current, now),
          h(
            "nav.card.list",
            { "aria-label": "Queue" },
            [...entries.values()].map((entry) => item(entry, now)),
            unlisted > 0 &&
              h("p.muted.foot", null, `And ${count(unlisted, "more unknown write")}.`),
          ),
        )
      : empty("All clear", "Requests for approval and writes with an unknown outcome appear here."),
  ];

  return { title: "Inbox", load, view, onkey };
}
