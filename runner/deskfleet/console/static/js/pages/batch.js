// One batch: its outcomes by cause, and its runs a page at a time.

import { apiUrl, get, hasRole, path } from "../api.js";
import {
  badge,
  batchBadge,
  button,
  definitionList,
  heading,
  loginBadge,
  note,
  progressBar,
  runBadge,
  table,
  withCodeSpans,
} from "../components.js";
import { queueControls, queuePauseNotes } from "../controls.js";
import { h } from "../dom.js";
import { count, date, duration, elapsed, formatCost, number } from "../format.js";

const PAGE_SIZE = 50;
const MAX_CAUSES = 30;
const REPORTS = { html: "HTML", csv: "CSV", json: "JSON", xml: "JUnit" };

const columns = (now) => [
  {
    name: "Task",
    cell: (run) => [
      h("a.name", { href: path`#/run/${run.id}` }, run.task),
      run.login && [" ", loginBadge(run)],
      run.reason && h("p.muted.small.clipped", null, withCodeSpans(run.reason)),
    ],
  },
  { name: "Status", class: "status", cell: runBadge },
  { name: "Steps", class: "wide figure", cell: (run) => number(run.steps) },
  { name: "Time", class: "wide figure", cell: (run) => elapsed(run, now) },
  { name: "Cost", class: "wide figure", cell: formatCost },
];

const downloads = (batch) =>
  h(
    "p.row.small",
    null,
    h("span.muted", null, batch.ended ? "Download the report:" : "Download the report so far:"),
    Object.entries(REPORTS).map(([kind, name]) =>
      h("a", { href: apiUrl(path`/batches/${batch.id}/report.${kind}`), download: "" }, name),
    ),
  );

function warnings({ completion, not_proved, ended }) {
  const unproved = Object.entries(not_proved).map(([name, n]) => `${name} (${count(n, "task")})`);
  return [
    completion.not_done.length > 0 &&
      note(ended ? "bad" : "plain", withCodeSpans(completion.words)),
    unproved.length > 0 &&
      note("warn", `Verified, but nothing proved the value of: ${unproved.join(", ")}.`),
  ];
}

const notDoneFirst = ({ completion: { not_done }, causes }) => [
  ...not_done,
  ...causes.filter(({ status }) => !not_done.some((each) => each.status === status)),
];

export function batchPage({ id, query }) {
  let filter = Object.fromEntries(query);
  let batch, listing;

  /** The filter lives in the address, so a link or the Back button finds the same runs. */
  function setFilter(change) {
    const merged = Object.entries({ ...filter, offset: 0, ...change });
    filter = Object.fromEntries(merged.filter(([, value]) => value));
    history.replaceState(null, "", `#/batch/${id}?${new URLSearchParams(filter)}`);
    dispatchEvent(new Event("stale"));
  }

  async function load() {
    const requested = filter;
    const loaded = await Promise.all([
      get(path`/batches/${id}`),
      get("/runs", { ...requested, batch: id, limit: PAGE_SIZE }),
    ]);
    if (requested === filter) [batch, listing] = loaded;
  }

  function causeButton({ status, cause, reason, tasks, settled }) {
    const wanted = { status, cause, headline: reason };
    const chosen = Object.keys(wanted).every(
      (name) => (filter[name] || "") === (wanted[name] || ""),
    );
    const props = { key: JSON.stringify(wanted), class: "item", "aria-pressed": String(chosen) };
    return button(
      [
        h(
          "span.row.apart",
          null,
          status ? badge(status) : "All tasks",
          " ",
          h("span.muted", null, number(tasks)),
        ),
        cause && h("code.small.muted", null, cause),
        reason &&
          h(
            "span.small",
            null,
            withCodeSpans(reason),
            settled > 0 && ` (${number(settled)} settled since)`,
          ),
      ],
      () => setFilter(wanted),
      props,
    );
  }

  function pager() {
    const offset = Number(filter.offset ?? 0);
    const last = offset + listing.runs.length;
    const pageButton = (label, to, enabled) =>
      button(label, () => enabled && setFilter({ offset: to }), {
        "aria-disabled": String(!enabled),
        "data-repeats": true,
      });
    return h(
      "div.row.apart.foot",
      null,
      h(
        "span.muted",
        { role: "status" },
        listing.runs.length
          ? `${number(offset + 1)}–${number(last)} of ${number(listing.total)}`
          : "No run matches.",
      ),
      (offset > 0 || last < listing.total) &&
        h(
          "div.row",
          null,
          pageButton("Previous", Math.max(0, offset - PAGE_SIZE), offset > 0),
          pageButton("Next", last, last < listing.total),
        ),
    );
  }

  const inBatch = (runs) => runs.filter((run) => run.batch === batch.id);

  const view = ({ now, running, holds }) => [
    heading({
      above: h("a", { href: "#/batches" }, "Batches"),
      title: batch.name,
      beside: [batchBadge(batch), batch.dry_run && badge("dry run")],
      below: [batch.id, batch.backend, date(batch.created), batch.submitter]
        .filter(Boolean)
        .join(" · "),
      actions:
        !batch.ended && queueControls(batch.id, `the batch ${batch.name}`, inBatch(running), holds),
    }),
    warnings(batch),
    !batch.ended && queuePauseNotes(batch.id, inBatch(running), holds),
    h(
      "section.card.stack.padded",
      { "aria-label": "Progress" },
      definitionList("figures", [
        ["Done", `${number(batch.completion.done)} of ${number(batch.completion.tasks)}`],
        ["Verified", number(batch.counts.verified ?? 0)],
        ["Model cost", formatCost(batch)],
        ["Time", duration((batch.ended ?? now) - batch.created)],
      ]),
      progressBar(batch.counts),
      hasRole("operate") && downloads(batch),
    ),
    h(
      "div.split.side-first",
      null,
      h(
        "section.card.list",
        { "aria-label": "By cause" },
        h("h2.cap", null, "By cause"),
        causeButton({ tasks: batch.completion.tasks }),
        notDoneFirst(batch).slice(0, MAX_CAUSES).map(causeButton),
        batch.causes.length > MAX_CAUSES &&
          h("p.muted.foot", null, "Search to find the rarer causes."),
      ),
      h(
        "section.card",
        { "aria-label": "Runs" },
        h(
          "div.cap.row.apart",
          null,
          h("h2", null, "Runs"),
          h("input", {
            type: "search",
            placeholder: "Search tasks and reasons",
            "aria-label": "Search runs",
            value: query.get("search"),
            oninput: (event) => setFilter({ search: event.target.value }),
          }),
        ),
        table("Runs", columns(now), listing.runs),
        pager(),
      ),
    ),
  ];

  return { title: "Batch", load, view };
}
