// The list of jobs.

import { get, hasRole, path } from "../api.js";
import { emptyState, heading } from "../components.js";
import { h } from "../dom.js";

const tile = ({ name, description, columns }) =>
  h(
    "a.card.tile.job.padded",
    { key: name, href: path`#/job/${name}` },
    h("h2", null, name),
    description && h("p", null, description),
    h("p.muted.small", null, `Columns: ${columns.join(", ")}`),
  );

const advice = () =>
  hasRole("operate")
    ? ["Publish one with ", h("code", null, "deskfleet jobs publish NAME MANIFEST"), "."]
    : "Ask whoever runs this console to publish one.";

export function jobsPage() {
  let jobs;
  return {
    title: "Jobs",
    load: async () => ({ jobs } = await get("/jobs")),
    view: () => [
      heading({ title: "Jobs", below: "Pick one to run a file, or to see its results." }),
      jobs.length ? h("div.wall", null, jobs.map(tile)) : emptyState("No jobs yet", advice()),
    ],
  };
}
