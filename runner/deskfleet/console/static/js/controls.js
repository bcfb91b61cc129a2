// Kill, pause and take over. A role that lacks them is not offered them.

import { may, path, send } from "./api.js";
import { count, date } from "./format.js";
import { attempt, confirmWithReason } from "./notices.js";
import { button, note } from "./parts.js";

const SUFFIXES = { r: "", b: " batch", a: " all" };

/** `target` is a run's id, a batch's id or "all", and `name` is what to call it in a question. */
export function switches(target, name, holds) {
  if (!may("operate")) return null;
  const suffix = SUFFIXES[target[0]];
  const held = holds.some((hold) => hold.target === target);
  return [
    button((held ? "Unpause" : "Pause") + suffix, () =>
      attempt(() => (held ? unpause : pause)(target, name)),
    ),
    button(`Kill${suffix}`, () => attempt(() => kill(target, name)), { class: "danger" }),
  ];
}

export const holdNotes = (holds) =>
  holds.map(({ target, by, why, since }) =>
    note(
      "warn",
      `${target === "all" ? "Everything was paused" : "Paused"} by ${by} on ${date(since)}${why ? `: ${why}` : "."}`,
    ),
  );

export async function takeOver(run) {
  await send(path`/runs/${run}/takeover`);
  location.hash = path`#/drive/${run}`;
}

async function pause(target, name) {
  await send("/pause", { target });
  return `Paused ${name}. An action in progress ends first.`;
}

async function unpause(target, name) {
  const { holds } = await send("/unpause", { target });
  return holds.length ? "Unpaused, but another pause still holds." : `Unpaused ${name}.`;
}

async function kill(target, name) {
  const reason = await confirmWithReason({
    title: `Kill ${name}?`,
    consequence:
      "Desktops are destroyed at once, and queued tasks do not start. What was sent is not undone.",
    verb: "Kill",
  });
  if (reason === null) return null;
  const { killed } = await send("/kill", { target, reason: reason || undefined });
  return `Killed ${count(killed.length, "run")}.`;
}
