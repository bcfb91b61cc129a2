// What can be done with a batch: download its results, redo or correct rows, settle writes, stop.

import { apiUrl, hasRole, path, send } from "../api.js";
import { button, buttonIf } from "../components.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { ask, runAction, toast } from "../notices.js";
import { correctByFile, correctTask } from "./correction.js";
import { settleWrites } from "./settle.js";

const OTHER_REPORTS = { html: "HTML", csv: "CSV", json: "JSON", xml: "JUnit" };

const reportUrl = ({ id }, kind) => apiUrl(path`/batches/${id}/report.${kind}`);
const download = (batch, kind, label, props) =>
  h("a", { href: reportUrl(batch, kind), download: "", ...props }, label);

/** `ended` makes the server refuse a redo of anything but what the page showed. */
async function redo({ id, ended, redoable }, task) {
  const agreed = await ask({
    title: `Redo ${task ?? count(redoable, "task")}?`,
    consequence:
      "Rows that are done are left alone, and a write that may have happened is not sent again.",
    verb: "Redo",
  });
  if (!agreed) return null;
  toast("Starting…");
  const { tasks } = await send(path`/batches/${id}/redo`, { ended, tasks: task && [task] });
  return `${count(tasks, "task")} will run again.`;
}

/** For a row that no check can tell about, so that only a person can say that it is not there. */
async function enterAgain({ id, ended }, task) {
  const agreed = await ask({
    title: `Enter ${task} again?`,
    consequence: "If an earlier attempt did enter it, the site will have it twice.",
    fields: h(
      "label.choice",
      null,
      h("input", { type: "checkbox", required: true }),
      "I have looked at the site, and it is not there.",
    ),
    verb: "Enter again",
    destroys: true,
  });
  if (!agreed) return null;
  await send(path`/batches/${id}/redo`, { ended, tasks: [task], again: true });
  return `${task} will run again.`;
}

async function stop({ id }) {
  const agreed = await ask({
    title: "Stop this batch?",
    consequence:
      "Rows in progress stop at once, and no more start. What was saved stays saved. " +
      "You can redo the rest later.",
    verb: "Stop",
    destroys: true,
  });
  if (!agreed) return null;
  await send(path`/batches/${id}/stop`);
  return "Stopped.";
}

export const stopButton = (batch) =>
  button("Stop", () => runAction(() => stop(batch)), { class: "danger" });

/** Every button is always there, with the same words, so that none moves as the batch goes on. */
export function batchActions(batch, hasRows) {
  const { id, ended, redoable, completion, unknown_writes } = batch;
  const isUnfinished = completion.done < completion.tasks;
  return [
    h(
      "div.row.actions",
      null,
      download(batch, "xlsx", "Download results", { class: "button primary" }),
      buttonIf(ended && redoable > 0, "Redo what is not done", () => runAction(() => redo(batch))),
      hasRows &&
        buttonIf(ended && isUnfinished, "Upload corrections", () =>
          correctByFile(id, reportUrl(batch, "xlsx")),
        ),
      hasRole("operate") &&
        buttonIf(unknown_writes > 0, "Settle unknown writes", () =>
          runAction(() => settleWrites(id)),
        ),
    ),
    h(
      "p.row.small",
      null,
      download(batch, "zip", "Download the full report (zip)"),
      hasRole("operate") &&
        Object.entries(OTHER_REPORTS).map(([kind, name]) => download(batch, kind, name)),
    ),
  ];
}

/** The buttons of one task. A row can be corrected only while its batch stands still. */
export function taskActions(batch, outcome) {
  const { task, can_correct, can_redo, cause } = outcome;
  if (!batch.ended || !(can_correct || can_redo)) return null;
  const isAlone = batch.completion.tasks - batch.completion.done <= 1;
  return h(
    "div.row",
    null,
    can_correct &&
      button("Correct", () => runAction(() => correctTask(batch.id, outcome, isAlone)), {
        "aria-label": `Correct ${task}`,
      }),
    can_redo &&
      button("Redo", () => runAction(() => redo(batch, task)), { "aria-label": `Redo ${task}` }),
    can_redo &&
      cause === "maybe_done" &&
      hasRole("operate") &&
      button("Enter again", () => runAction(() => enterAgain(batch, task)), {
        "aria-label": `Enter again ${task}`,
      }),
  );
}
