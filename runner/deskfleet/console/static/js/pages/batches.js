import { get, path } from "../api.js";
import { h } from "../dom.js";
import { costOf, date, number } from "../format.js";
import { batchState, button, empty, heading, progress, prose, table } from "../parts.js";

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
    cell: ({ counts, completion }) => [
      progress(counts),
      h("p.small", { class: completion.not_done.length ? null : "muted" }, prose(completion.words)),
    ],
  },
  {
    name: "Verified",
    class: "wide figure",
    cell: ({ counts, completion }) => `${number(counts.verified ?? 0)} / ${number(completion.tasks)}`,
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
