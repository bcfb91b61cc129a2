// Kill, pause and take over. A role that lacks them is not offered them.

import { may, path, send } from "./api.js";
import { count, date } from "./format.js";
import { attempt, confirmWithReason } from "./notices.js";
import { button, note } from "./parts.js";
import { SETTLING_MS } from "./presses.js";

const isHeld = (target, holds) => holds.some((hold) => hold.target === target);
const unheld = (runs, holds) => runs.filter((run) => !isHeld(run.id, holds));
const offer = (label, work, props) => button(label, () => attempt(work), props);

const toggles = new Map(); // by name: {label, settled}

/** A button that pauses or unpauses. Whoever flips it, it then takes no press for a moment. */
function toggle(name, label, work, possible = true) {
  const before = toggles.get(name);
  const state = before?.label === label ? before : { label, settled: !before };
  toggles.set(name, state);
  if (before && state !== before)
    setTimeout(() => {
      state.settled = true;
      dispatchEvent(new Event("stale"));
    }, SETTLING_MS);
  const ready = possible && state.settled;
  return button(label, () => ready && attempt(work), { "aria-disabled": String(!ready) });
}

export const runSwitches = ({ id, task, hold }) =>
  may("operate") && [
    hold
      ? toggle(id, "Unpause", () => unpauseRuns([{ id }]))
      : toggle(id, "Pause", () => pauseRuns([{ id }])),
    offer("Kill", () => kill(id, task), { class: "danger" }),
  ];

/**
 * `target` is a batch's id or "all", and `name` is what to call it in a question. Its own pause
 * holds only its queue, so the tasks that are `running` have a button of their own.
 */
export function groupSwitches(target, name, running, holds) {
  if (!may("operate")) return null;
  const going = unheld(running, holds);
  return [
    running.length > 0 && going.length === 0
      ? toggle(`in ${target}`, "Unpause running", () => unpauseRuns(running))
      : toggle(`in ${target}`, "Pause running", () => pauseRuns(going), going.length > 0),
    isHeld(target, holds)
      ? toggle(target, "Unpause queue", () => unpauseQueue(target))
      : toggle(target, "Pause queue", () => pauseQueue(target, going)),
    offer(target === "all" ? "Kill all" : "Kill batch", () => kill(target, name), {
      class: "danger",
    }),
  ];
}

const held = ({ by, why, since }) => `by ${by} on ${date(since)}${why ? ` (${why})` : ""}.`;
const queueEffect = ({ length }) =>
  "No new task starts." +
  (length ? ` ${count(length, "running task goes", "running tasks go")} on.` : "");

export const runHoldNote = (hold, effect) => note("warn", `Paused ${held(hold)}`, effect);

export const queueHoldNotes = (target, running, holds) =>
  holds
    .filter((hold) => [target, "all"].includes(hold.target))
    .map((hold) =>
      note(
        "warn",
        `${hold.target === "all" ? "Every" : "The"} queue was paused ${held(hold)} `,
        queueEffect(unheld(running, holds)),
      ),
    );

export async function takeOver(run) {
  await send(path`/runs/${run}/takeover`);
  location.hash = path`#/drive/${run}`;
}

/** One that has just ended does not keep the others from being paused. */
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

async function pauseQueue(target, going) {
  await send("/pause", { target });
  return `Paused the queue. ${queueEffect(going)}`;
}

async function unpauseQueue(target) {
  const { holds } = await send("/unpause", { target });
  return holds.length ? "Unpaused, but another pause still holds." : "Unpaused the queue.";
}

async function kill(target, name) {
  const reason = await confirmWithReason({
    title: `Kill ${name}?`,
    consequence:
      "Desktops are destroyed at once, and queued tasks do not start. What was sent is not undone.",
    verb: "Kill",
    destroys: true,
  });
  if (reason === null) return null;
  const { killed } = await send("/kill", { target, reason: reason || undefined });
  return `Killed ${count(killed.length, "run")}.`;
}
