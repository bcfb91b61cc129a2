// A grid of every running desktop. Tiles move as runs end, so they are links and have no buttons.

import { path } from "../api.js";
import { emptyState, heading, runBadge } from "../components.js";
import { queueControls, queuePauseNotes } from "../controls.js";
import { h } from "../dom.js";
import { count, elapsed, number } from "../format.js";
import { liveScreen } from "../live-screen.js";

const THUMBNAIL_WIDTH = 640;

export function runScreen(run, { width, every }) {
  if (run.operator) return h("p.blank", null, `Hidden while ${run.operator} drives`);
  if (!run.doing || ["reconciling", "booting", "starting"].includes(run.doing))
    return h("p.blank", null, "Starting…");
  return liveScreen(
    path`/runs/${run.id}/screen` + (width ? `?width=${width}` : ""),
    `The desktop of ${run.task}`,
    every,
  );
}

const tile = (run, now) =>
  h(
    "a.card.tile",
    { key: run.id, href: path`#/run/${run.id}` },
    h(
      "div.screen",
      { "aria-hidden": "true" },
      runScreen(run, { width: THUMBNAIL_WIDTH, every: 1000 }),
    ),
    h(
      "div.caption",
      null,
      h("div.row.apart", null, h("span.name.clipped", null, run.task), runBadge(run)),
      h(
        "p.muted.small.clipped",
        null,
        [count(run.steps, "step"), elapsed(run, now), run.cost, run.worker]
          .filter((each) => each && each !== "–")
          .join(" · "),
      ),
    ),
  );

export const livePage = () => ({
  title: "Live",
  view: ({ running, queued, holds, now }) => [
    heading({
      title: "Live",
      below: `${count(running.length, "desktop")} running, ${number(queued)} queued`,
      actions: queueControls("all", "everything", running, holds),
    }),
    queuePauseNotes("all", running, holds),
    running.length
      ? h(
          "div.wall",
          null,
          running.toSorted((a, b) => a.started - b.started).map((run) => tile(run, now)),
        )
      : emptyState("Nothing is running", "A desktop appears here as soon as its task starts."),
  ],
});
