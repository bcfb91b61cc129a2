// The kill, pause and take-over controls. They are shown only to the role `operate`.

import { hasRole, path, send } from "./api.js";
import { button, note } from "./components.js";
import { count, date } from "./format.js";
import { confirmWithReason, runAction } from "./notices.js";
import { INPUT_GUARD_MS } from "./repeated-input.js";

const isPaused = (target, holds) => holds.some((hold) => hold.target === target);
const unpausedRuns = (runs, holds) => runs.filter((run) => !isPaused(run.id, holds));
const actionButton = (label, work, props) => button(label, () => runAction(work), props);

const toggles = new Map(); // by name: {label, settled}

/** A pause/unpause button. It ignores input briefly after its label changes, whoever did that. */
function toggle(name, label, work, enabled = true) {
  const before = toggles.get(name);
  const state = before?.label === label ? before : { label, settled: !before };
  toggles.set(name, state);
  if (before && state !== before)
    setTimeout(() => {
      state.settled = true;
      dispatchEvent(new Event("stale"));
    }, INPUT_GUARD_MS);
  const ready = enabled && state.settled;
  return button(label, () => ready && runAction(work), { "aria-disabled": String(!ready) });
}

export const runControls = ({ id, task, hold }) =>
  hasRole("operate") && [
    hold
      ? toggle(id, "Unpause", () => unpauseRuns([{ id }]))
      : toggle(id, "Pause", () => pauseRuns([{ id }])),
    actionButton("Kill", () => kill(id, task, "run"), { class: "danger" }),
  ];

/**
 * The controls of a batch or of everything. `target` is a batch's id or "all", and `name` is what
 * the confirmation calls it. Pausing it stops only its queue, so `running` tasks get a button too.
 */
export function queueControls(target, name, running, holds) {
  if (!hasRole("operate")) return null;
  const unpaused = unpausedRuns(running, holds);
  const scope = target === "all" ? "all" : "batch";
  return [
    running.length > 0 && unpaused.length === 0
      ? toggle(`in ${target}`, "Unpause running", () => unpauseRuns(running))
      : toggle(`in ${target}`, "Pause running", () => pauseRuns(unpaused), unpaused.length > 0),
    isPaused(target, holds)
      ? toggle(target, "Unpause queue", () => unpauseQueue(target))
      : toggle(target, "Pause queue", () => pauseQueue(target, unpaused)),
    actionButton(`Kill ${scope}`, () => kill(target, name, scope), { class: "danger" }),
  ];
}

const describePause = ({ by, why, since }) =>
  `by ${by} on ${date(since)}${why ? ` (${why})` : ""}.`;
const queueEffect = ({ length }) =>
  "No new task starts." +
  (length ? ` ${count(length, "running task goes", "running tasks go")} on.` : "");

export const runPauseNote = (hold, effect) => note("warn", `Paused ${describePause(hold)}`, effect);

export const queuePauseNotes = (target, running, holds) =>
  holds
    .filter((hold) => [target, "all"].includes(hold.target))
    .map((hold) =>
      note(
        "warn",
        `${hold.target === "all" ? "Every" : "The"} queue was paused ${describePause(hold)} `,
        queueEffect(unpausedRuns(running, holds)),
      ),
    );

export async function takeOver(run) {
  await send(path`/runs/${run}/takeover`);
  location.hash = path`#/drive/${run}`;
}

/** Pauses each run, skipping any that has just ended. */
async function pauseRuns(runs) {
  const pause = ({ id }) =>
    send("/pause", { target: id }).catch((error) => {
      if (error.code !== "conflict") throw error;
    });
  const paused = (await Promise.all(runs.map(pause))).filter(Boolean);
  return `Paused ${count(paused.length, "run")}. An action in progress ends first.`;
}

async function unpauseRuns(runs) {
  await Promise.all(runs.map(({ id }) => send("/unpause", { target: id })));
  return `Unpaused ${count(runs.length, "run")}.`;
}

async function pauseQueue(target, unpaused) {
  await send("/pause", { target });
  return `Paused the queue. ${queueEffect(unpaused)}`;
}

async function unpauseQueue(target) {
  const { holds } = await send("/unpause", { target });
  return holds.length ? "Unpaused, but another pause still holds." : "Unpaused the queue.";
}

const KILL_EFFECTS = {
  run: "This task stops at once, and is not tried again. The rest of its batch goes on.",
  batch: "Its running tasks stop at once, and its queued ones never start. Other batches go on.",
  all:
    "Every running task stops at once, and queued ones never start. No new batch starts a task " +
    "either, until somebody chooses Unpause queue.",
};

async function kill(target, name, scope) {
  const reason = await confirmWithReason({
    title: `Kill ${name}?`,
    consequence: `${KILL_EFFECTS[scope]} What was sent is not undone.`,
    verb: "Kill",
    destroys: true,
  });
  if (reason === null) return null;
  const { killed } = await send("/kill", { target, reason: reason || undefined });
  return `Killed ${count(killed.length, "run")}.`;
}
