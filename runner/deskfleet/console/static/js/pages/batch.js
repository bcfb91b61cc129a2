// One batch: its outcomes by cause, and its rows a page at a time.

import { get, hasRole, path } from "../api.js";
import {
  badge,
  batchBadge,
  button,
  definitionList,
  heading,
  loginBadge,
  note,
  pager,
  progressBar,
  runBadge,
  withCodeSpans,
} from "../components.js";
import { queueControls, queuePauseNotes } from "../controls.js";
import { h } from "../dom.js";
import { count, date, dollars, duration, number } from "../format.js";
import { outcomeTable } from "../row-outcomes.js";
import { groupByTask } from "../row-table.js";
import { batchActions, stopButton, taskActions } from "./batch-actions.js";

const PAGE_SIZE = 50;
const MAX_CAUSES = 30;
const SEARCH_DELAY_MS = 200;
const FILTERS = ["status", "cause", "headline", "todo"];

function warnings({ completion, not_proved, ended, dry_run, unknown_writes }) {
  const unproved = Object.entries(not_proved).map(([name, n]) => `${name} (${count(n, "task")})`);
  const tone = completion.not_done.length ? "bad" : "good";
  return [
    h("div", { role: "status" }, note(ended ? tone : "plain", withCodeSpans(completion.words))),
    dry_run && note("plain", "This is a dry run. It saves nothing on the site."),
    unknown_writes > 0 &&
      note(
        "warn",
        `Nothing shows whether the site saved ${count(unknown_writes, "write")}. `,
        "No write is sent again until it is settled.",
        !hasRole("operate") && " Ask an operator to do that.",
      ),
    unproved.length > 0 &&
      note("warn", `Verified, but nothing proved the value of: ${unproved.join(", ")}.`),
  ];
}

const notDoneFirst = ({ completion: { not_done }, causes }) => [
  ...not_done,
  ...causes.filter(({ status }) => !not_done.some((each) => each.status === status)),
];

const loginItem = (run) =>
  h(
    "li",
    { key: run.id },
    hasRole("view") ? h("a.name", { href: path`#/run/${run.id}` }, run.task) : run.task,
    [" ", loginBadge({ login: true }), " ", runBadge(run), " "],
    run.reason && h("span.muted", null, withCodeSpans(run.reason)),
  );

export function batchPage({ id, query }) {
  let filter = Object.fromEntries(query);
  let batch, listing, listed, searchTimer;
  let hasRows = false; // whatever the filter leaves of them
  const causeOrder = new Map(); // as first seen, so that a button does not move as counts change

  /** The filter lives in the address, so a link or the Back button finds the same rows. */
  function setFilter(change, delay = 0) {
    const merged = Object.entries({ ...filter, offset: 0, ...change });
    filter = Object.fromEntries(merged.filter(([, value]) => value));
    history.replaceState(null, "", `#/batch/${id}?${new URLSearchParams(filter)}`);
    clearTimeout(searchTimer);
    searchTimer = setTimeout(() => dispatchEvent(new Event("stale")), delay);
  }

  async function load() {
    const requested = filter;
    const loaded = await Promise.all([
      get(path`/batches/${id}`),
      get(path`/batches/${id}/rows`, { ...requested, limit: PAGE_SIZE }),
    ]);
    if (requested === filter || !batch) [batch, listing, listed] = [...loaded, requested];
    hasRows ||= listing.columns.length > 0;
  }

  function filterButton(wanted, title, tasks, ...below) {
    const chosen = FILTERS.every((name) => (filter[name] || "") === (wanted[name] || ""));
    const cleared = Object.fromEntries(FILTERS.map((name) => [name, null]));
    return button(
      [h("span.row.apart", null, title, " ", h("span.muted", null, number(tasks))), below],
      () => setFilter({ ...cleared, ...wanted }),
      { key: JSON.stringify(wanted), class: "item", "aria-pressed": String(chosen) },
    );
  }

  function causeButtons() {
    const buttons = notDoneFirst(batch)
      .slice(0, MAX_CAUSES)
      .map(({ status, cause, reason, tasks, settled }) =>
        filterButton(
          { status, cause, headline: reason },
          badge(status),
          tasks,
          cause && hasRole("view") && h("code.small.muted", null, cause),
          reason &&
            h(
              "span.small",
              null,
              withCodeSpans(reason),
              settled > 0 && ` (${number(settled)} settled since)`,
            ),
        ),
      );
    for (const { key } of buttons) if (!causeOrder.has(key)) causeOrder.set(key, causeOrder.size);
    return buttons.sort((a, b) => causeOrder.get(a.key) - causeOrder.get(b.key));
  }

  function controls(overview) {
    if (batch.ended) return null;
    if (!overview) return stopButton(batch);
    return queueControls(batch.id, `the batch ${batch.name}`, runningIn(overview), overview.holds);
  }

  const runningIn = ({ running }) => running.filter((run) => run.batch === batch.id);

  const crumbs = () =>
    batch.job && hasRole("run")
      ? [
          h("a", { href: "#/jobs" }, "Jobs"),
          " / ",
          h("a", { href: path`#/job/${batch.job}` }, batch.job),
        ]
      : h("a", { href: "#/batches" }, "Batches");

  const view = (overview) => [
    heading({
      above: crumbs(),
      title: batch.file ?? batch.name,
      beside: [batchBadge(batch), batch.dry_run && badge("dry run")],
      below: [batch.id, overview && batch.backend, date(batch.created), batch.submitter]
        .filter(Boolean)
        .join(" · "),
      actions: controls(overview),
    }),
    warnings(batch),
    !batch.ended && queuePauseNotes(batch.id, overview ? runningIn(overview) : [], batch.holds),
    h(
      "section.card.stack.padded",
      { "aria-label": "Progress" },
      definitionList("figures", [
        ["Done", `${number(batch.completion.done)} of ${number(batch.completion.tasks)}`],
        ["Verified", number(batch.counts.verified ?? 0)],
        ["Model cost", batch.cost],
        batch.cost_usd_per_verified > 0 && [
          "Per verified task",
          `${batch.unreported_requests ? "at least " : ""}${dollars(batch.cost_usd_per_verified)}`,
        ],
        batch.replayed && [
          "Replayed",
          `${number(batch.replayed.tasks)} of ${number(batch.replayed.out_of)}`,
        ],
        batch.replayed && ["With the model's help", number(batch.replayed.with_model)],
        ["Time", duration((batch.ended ?? overview?.now ?? Date.now() / 1000) - batch.created)],
      ]),
      progressBar(batch.counts),
      hasRole("run") && batchActions(batch, hasRows),
    ),
    h(
      "section.causes",
      { "aria-label": "By cause" },
      filterButton({}, "All tasks", batch.completion.tasks),
      filterButton({ todo: "true" }, "Not done", batch.completion.tasks - batch.completion.done),
      causeButtons(),
      batch.causes.length > MAX_CAUSES && h("p.muted", null, "Search to find the rarer causes."),
    ),
    h(
      "section.card",
      { "aria-label": "Results" },
      h(
        "div.cap.row.apart",
        null,
        h("h2.unbroken", null, "Rows"),
        h("input", {
          type: "search",
          placeholder: "Search",
          "aria-label": "Search rows",
          maxlength: 200,
          value: query.get("search"),
          oninput: (event) => setFilter({ search: event.target.value }, SEARCH_DELAY_MS),
        }),
      ),
      outcomeTable({
        label: "Rows",
        listing,
        isDryRun: batch.dry_run,
        actions: (outcome) => hasRole("run") && taskActions(batch, outcome),
      }),
      pager({
        offset: Number(listed.offset ?? 0),
        shown: groupByTask(listing.rows).length,
        total: listing.total,
        size: PAGE_SIZE,
        noun: "task",
        none: "No row matches.",
        turnTo: (offset) => setFilter({ offset }),
      }),
    ),
    batch.logins?.length > 0 &&
      h(
        "section.card.stack.padded",
        { "aria-label": "Logins" },
        h("h2", null, "Logins"),
        h("ul.lines", null, batch.logins.map(loginItem)),
      ),
  ];

  return { title: "Batch", load, view, anchored: true };
}
