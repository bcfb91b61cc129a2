// The table of a batch's rows, each with its one current outcome and its earlier attempts.

import { hasRole, path } from "./api.js";
import { badge, definitionList, runBadge, withCodeSpans } from "./components.js";
import { h } from "./dom.js";
import { capitalize, count, date } from "./format.js";
import { groupByTask, rowTable } from "./row-table.js";

const quoted = (text) => h("span.quoted", null, text);
const runLink = (run, text) =>
  run && hasRole("view")
    ? h("a.name", { href: path`#/run/${run}` }, text)
    : h("span.name", null, text);

/** A captured value is text, a table of {header: text}, or a list of either from a loop. */
function valueView(value) {
  if (Array.isArray(value))
    return h(
      "ol.lines",
      null,
      value.map((each) => h("li", null, valueView(each))),
    );
  if (value === null || typeof value !== "object") return quoted(value);
  return quoted(
    Object.entries(value)
      .map((pair) => pair.join(": "))
      .join(" · "),
  );
}

export const valuePair = ([name, { value, source, problem }]) => [
  name,
  [
    value === null ? h("span.muted", null, `Not found: ${problem}`) : valueView(value),
    value !== null && source === "guest" && h("span.muted", null, " (read from the page)"),
    value !== null && problem && h("span.muted.block", null, capitalize(problem)),
  ],
];

const wouldSend = ({ write, fields }) =>
  h(
    "div.stack.tight",
    null,
    h("p", null, "Would have sent ", h("strong", null, write), ":"),
    definitionList(
      "terms sent",
      fields.map(([name, text]) => [name, quoted(text)]),
    ),
  );

/** An unknown row's next step. Its `reason` has one too, but for a person with a terminal. */
function nextStep({ status, cause, unknown_writes }) {
  if (status !== "unknown" || !unknown_writes) return null;
  const who = hasRole("operate") ? "Look at the site" : "Ask an operator to look at the site";
  if (cause === "maybe_done") return `An earlier attempt may have entered this. ${who}.`;
  if (!unknown_writes.length)
    return cause === "write_unknown" ? "Its write is settled now. Redo it to finish it." : null;
  const names = unknown_writes.map(({ name }) => name).join(" and ");
  return `Nothing shows whether the site saved ${names}, so do not enter it by hand. ${who}.`;
}

/** The site's own words, where there are any, since the reason only wraps them. */
const why = (outcome) =>
  nextStep(outcome) ??
  (outcome.message
    ? [h("span.muted", null, "The site said: "), quoted(outcome.message)]
    : outcome.reason && withCodeSpans(capitalize(outcome.reason)));

const change = ({ line, column, old, new: now }) =>
  h(
    "p",
    null,
    `${line ? `Line ${line}, ` : ""}${column}: `,
    [h("del.quoted", null, old), " → ", quoted(now)],
  );

function attemptItem(attempt) {
  const { run, status, started, ended, corrected_by, changes } = attempt;
  const at = (ended ?? started) && date(ended ?? started);
  if (corrected_by) return h("li", null, `Corrected by ${corrected_by}`, changes?.map(change));
  return h("li", null, badge(status), " ", runLink(run, at || "never started"), " ", why(attempt));
}

function history(earlier) {
  const attempts = earlier.filter((each) => !each.corrected_by).length;
  return h(
    "details",
    null,
    h("summary", null, attempts ? count(attempts, "earlier attempt") : "Corrections"),
    h("ol.lines", null, earlier.map(attemptItem)),
  );
}

function details(outcome, actions) {
  const { values, files, would_send, earlier } = outcome;
  const pairs = Object.entries(values ?? {}).map(valuePair);
  if (files?.length) pairs.push(["Files", files.join(", ")]);
  const sent = would_send ?? [];
  const parts = [
    why(outcome) && !(sent.length && outcome.done) && h("p", null, why(outcome)),
    pairs.length > 0 && definitionList("values", pairs),
    sent.length > 0 && sent.map(wouldSend),
    actions,
    earlier.length > 0 && history(earlier),
  ];
  return parts.some(Boolean) && parts;
}

/** `listing` is an answer of /batches/ID/rows. `actions(row)` gives a task's buttons, if any. */
export function outcomeTable({ label, listing: { columns, rows }, isDryRun, actions }) {
  const withTexts = (row) => {
    const cells = new Map(Object.entries(row.cells));
    return { ...row, texts: columns.map((name) => cells.get(name)) };
  };
  const status = (outcome) =>
    isDryRun && outcome.done ? h("span.badge.good", null, "tried") : runBadge(outcome);
  return rowTable({
    label,
    columns,
    groups: groupByTask(rows.map(withTexts)),
    lead: {
      name: "Outcome",
      cell: ({ task, rows: [first] }) => [
        runLink(first.run, task),
        " ",
        status(first),
        first.driver?.startsWith("routine") && h("span.muted.small", null, ` ${first.driver}`),
      ],
    },
    below: ({ rows: [first] }) => details(first, actions?.(first)),
  });
}
