// Every running desktop. Tiles come and go, so a tile only ever opens its run.

import { path } from "../api.js";
import { groupSwitches, queueHoldNotes } from "../controls.js";
import { h } from "../dom.js";
import { costOf, count, elapsed, number } from "../format.js";
import { liveScreen } from "../live-screen.js";
import { empty, heading, standing } from "../parts.js";

const THUMBNAIL = 640;

export function watch(run, { width, every }) {
  if (run.driver) return h("p.blank", null, `Hidden while ${run.driver} drives`);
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
    h("div.screen", { "aria-hidden": "true" }, watch(run, { width: THUMBNAIL, every: 1000 })),
    h(
      "div.caption",
      null,
      h("div.row.apart", null, h("span.name.clipped", null, run.task), standing(run)),
      h(
        "p.muted.small.clipped",
        null,
        [count(run.steps, "step"), elapsed(run, now), costOf(run), run.worker]
          .filter((each) => each && each !== "–")
          .join(" · "),
      ),
    ),
  );

export const wallPage = () => ({
  title: "Live",
  view: ({ running, queued, holds, now }) => [
    heading({
      title: "Live",
      below: `${count(running.length, "desktop")} running, ${number(queued)} queued`,
      actions: groupSwitches("all", "everything", running, holds),
    }),
    queueHoldNotes("all", running, holds),
    running.length
      ? h(
          "div.wall",
          null,
          running.toSorted((a, b) => a.started - b.started).map((run) => tile(run, now)),
        )
      : empty("Nothing is running", "A desktop appears here as soon as its task starts."),
  ],
});
