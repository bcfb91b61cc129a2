// UI components that several pages share.

import { h } from "./dom.js";
import { count, number, words } from "./format.js";

/** Every run status, in the order of a progress bar. A test compares it with status.py. */
const STATUS_ORDER = [
  "verified",
  "unverified",
  "failed",
  "error",
  "unknown",
  "limit",
  "killed",
  "interrupted",
  "running",
  "queued",
];
const WAIT_LABELS = { approval: "needs approval", person: "needs a person", pause: "paused" };
const ESCAPE = /(\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.))/;

/** The classes by which theme.css colours a word. */
export const toneClass = (word) => `plain is-${word.replaceAll(" ", "-")}`;
export const badge = (word) => h("span.badge", { class: toneClass(word) }, words(word));
export const button = (label, onclick, props) =>
  h("button", { type: "button", onclick, ...props }, label);
export const kbd = (key) => h("kbd", null, key);
const presentStatuses = (counts) => STATUS_ORDER.filter((status) => counts[status]);

export function runBadge(run) {
  if (run.status !== "running") return badge(run.status);
  const wait = run.operator ? `${run.operator} drives` : WAIT_LABELS[run.waiting_on];
  return h("span.badge", { class: wait ? "warn" : "busy" }, wait ?? run.doing ?? "starting");
}

/** Marks a run that signs in, and so is none of its batch's tasks. */
export const loginBadge = (run) => run.login && h("span.badge.plain", null, "login");

/** A batch's state. Its pause stops only its queue, so must not suggest that runs stopped. */
export const batchBadge = ({ state }) =>
  state === "paused" ? h("span.badge.warn", null, "queue paused") : badge(state);

/** Renders a message from the server, with its `backticked` parts as code. */
export const withCodeSpans = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));

export function heading({ title, above, beside, below, actions }) {
  return h(
    "header.heading",
    null,
    h(
      "div",
      null,
      above && h("p.crumbs", null, above),
      h("div.row", null, h("h1", null, title), beside),
      below && h("p.muted", null, below),
    ),
    h("div.row", null, actions),
  );
}

export const emptyState = (title, ...advice) =>
  h("div.card.empty", null, h("h2", null, title), h("p.muted", null, advice));

export const note = (kind, ...content) => h("div.note", { class: kind }, content);

/** `pairs` holds [name, value], or a falsy value for a row to leave out. */
export const definitionList = (style, pairs) =>
  h(
    "dl",
    { class: style },
    pairs.map((pair) => pair && h("div", null, h("dt", null, pair[0]), h("dd", null, pair[1]))),
  );

/** Text whose invisible characters the server has escaped, with each escape highlighted. */
export const escapedText = (visible) =>
  h(
    "code.exact",
    null,
    visible.split(ESCAPE).map((part, index) => (index % 2 ? h("mark", null, part) : part)),
  );

export function progressBar(counts) {
  const statuses = presentStatuses(counts);
  const label = statuses.map((status) => `${number(counts[status])} ${status}`).join(", ");
  return h(
    "div.progress",
    { role: "img", "aria-label": label, title: label },
    statuses.map((status) =>
      h("span", {
        key: status,
        class: toneClass(status),
        style: { flexGrow: counts[status] },
      }),
    ),
  );
}

/** Previous and Next, for a page of `shown` items that starts at `offset`. */
export function pager({ offset, shown, total, size, noun, none, turnTo }) {
  const last = offset + shown;
  const pageButton = (label, to, enabled) =>
    buttonIf(enabled, label, () => turnTo(to), { "data-repeats": true });
  const range = `${number(offset + 1)}–${number(last)} of ${count(total, noun)}`;
  return h(
    "div.row.apart.foot",
    null,
    h("span.muted", { role: "status" }, shown ? range : none),
    (offset > 0 || last < total) &&
      h(
        "div.row.unwrapped",
        null,
        pageButton("Previous", Math.max(0, offset - size), offset > 0),
        pageButton("Next", last, last < total),
      ),
  );
}

/** A button that keeps its place and its focus while it cannot be used. */
export const buttonIf = (enabled, label, onclick, props) =>
  button(label, () => enabled && onclick(), { "aria-disabled": String(!enabled), ...props });

/** A column is {name, cell(row), class}. Those of the class `roomy` are left out where space is short. */
export function table(label, columns, rows) {
  return h(
    "table",
    { "aria-label": label },
    h(
      "thead",
      null,
      h(
        "tr",
        null,
        columns.map((column) => h("th", { scope: "col", class: column.class }, column.name)),
      ),
    ),
    h(
      "tbody",
      null,
      rows.map((row) =>
        h(
          "tr",
          { key: row.id },
          columns.map((column) => h("td", { class: column.class }, column.cell(row))),
        ),
      ),
    ),
  );
}
