import { get, path } from "../api.js";
import { h } from "../dom.js";
import { costOf, date, number, total } from "../format.js";
import { batchState, button, empty, finished, heading, ordered, progress, table } from "../parts.js";

const PAGE = 50;
const MOST = 500;

const COLUMNS = [
  {
    name: "Batch",
    cell: (batch) => [
      h("a.name", { href: path`#/batch/${batch.id}` }, batch.name),
      h("p.muted.small", null, date(batch.created), batch.dry_run && " · dry run"),
    ],
  },
  { name: "State", class: "wide status", cell: batchState },
  {
    name: "Outcomes",
    class: "half",
    cell: ({ counts }) => [
      progress(counts),
      h(
        "p.muted.small",
        { "aria-hidden": "true" },
        ordered(counts)
          .map((status) => `${number(counts[status])} ${status}`)
          .join(" · "),
      ),
    ],
  },
  {
    name: "Done",
    class: "wide figure",
    cell: ({ counts }) => `${number(finished(counts))} / ${number(total(counts))}`,
  },
  { name: "Cost", class: "figure", cell: costOf },
];

export function batchesPage() {
  let limit = PAGE;
  let batches;

  function more() {
    limit += PAGE;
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
        : empty(
            "No batches yet",
            "Start one with ",
            h("code", null, "deskfleet run MANIFEST"),
            ", and it appears here.",
          ),
      batches.length === limit &&
        limit < MOST &&
        h("div.row", null, button("Show older batches", more)),
    ],
  };
}
