// The list of batches.

import { get, path } from "../api.js";
import {
  batchBadge,
  button,
  emptyState,
  heading,
  progressBar,
  table,
  withCodeSpans,
} from "../components.js";
import { h } from "../dom.js";
import { date, number } from "../format.js";

const PAGE_SIZE = 50;
const MAX_BATCHES = 500;

const COLUMNS = [
  {
    name: "Batch",
    cell: (batch) => [
      h("a.name", { href: path`#/batch/${batch.id}` }, batch.file ?? batch.name),
      h(
        "p.muted.small",
        null,
        [batch.file && batch.job, date(batch.created), batch.dry_run && "dry run"]
          .filter(Boolean)
          .join(" · "),
      ),
      h("p.cramped", null, batchBadge(batch)),
    ],
  },
  { name: "State", class: "roomy status", cell: batchBadge },
  {
    name: "Outcomes",
    class: "half",
    cell: ({ counts, completion }) => [
      progressBar(counts),
      h(
        "p.small",
        { class: completion.not_done.length ? null : "muted" },
        withCodeSpans(completion.words),
      ),
    ],
  },
  {
    name: "Verified",
    class: "roomy figure",
    cell: ({ counts, completion }) =>
      `${number(counts.verified ?? 0)} / ${number(completion.tasks)}`,
  },
  { name: "Cost", class: "figure cost", cell: (batch) => batch.cost },
];

export function batchesPage() {
  let limit = PAGE_SIZE;
  let batches;

  function showMore() {
    limit += PAGE_SIZE;
    dispatchEvent(new Event("stale"));
  }

  return {
    title: "Batches",
    load: async () => ({ batches } = await get("/batches", { limit })),
    view: ({ running, queued }) => [
      heading({
        title: "Batches",
        below: `${number(running.length)} running, ${number(queued)} queued`,
      }),
      batches.length
        ? h("div.card", null, table("Batches", COLUMNS, batches))
        : emptyState(
            "No batches yet",
            "Start one from a job, or with ",
            h("code", null, "deskfleet run MANIFEST"),
            ", and it appears here.",
          ),
      batches.length === limit &&
        limit < MAX_BATCHES &&
        h("div.row", null, button("Show older batches", showMore)),
    ],
  };
}
