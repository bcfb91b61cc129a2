// The replay player. Its positions are the start, each step, and the end, which is the live
// screen for as long as the run lasts.

import { apiUrl, path } from "../api.js";
import { button, kbd } from "../components.js";
import { h } from "../dom.js";
import { announce } from "../notices.js";
import { actionMarker } from "./action-marker.js";
import { runScreen } from "./live.js";
import { stepBadge, stepDetails } from "./step.js";

const END = Infinity;
const REPEATS = { "data-repeats": true };

/** Where a finished run opens: a failed one at its last failed write or step, or else its end. */
function firstView({ status }, { steps }) {
  if (["verified", "unverified"].includes(status)) return [1, false];
  const phases = steps.flatMap(({ writes }) => writes);
  const failsWrite = ({ name, phase }) =>
    ["intent", "stopped"].includes(phase) &&
    !phases.some((each) => each.name === name && each.phase === "confirmed");
  const write = steps.findLastIndex(({ writes }) => writes.some(failsWrite));
  if (write >= 0) return [write + 1, Boolean(steps[write].after)];
  const failed = steps.findLastIndex(({ result }) => result !== "ok");
  return [failed >= 0 ? failed + 1 : END, false];
}

export function player(redraw) {
  let position = null;
  let showAfter = false;
  let positions = [];
  const index = () => Math.min(position, positions.length - 1);

  function goTo(to) {
    position = to >= positions.length - 1 ? END : Math.max(0, to);
    showAfter = false;
    redraw();
    const item = centreStep();
    if (item.parentElement.contains(document.activeElement)) item.focus({ preventScroll: true });
    announce(item.textContent);
  }

  function centreStep() {
    const item = document.querySelector(".steps [aria-current=step]");
    const list = item?.parentElement;
    if (list) list.scrollTop = item.offsetTop - (list.clientHeight - item.offsetHeight) / 2;
    return item;
  }

  function toggleResult() {
    showAfter = !showAfter;
    redraw();
  }

  function onkey({ key }) {
    const act = {
      ArrowLeft: () => goTo(index() - 1),
      ArrowRight: () => goTo(index() + 1),
      Home: () => goTo(0),
      End: () => goTo(END),
      a: toggleResult,
    }[key];
    act?.();
    return Boolean(act);
  }

  function picture(run, { label, step, frame }) {
    if (position === END && !run.ended) return runScreen(run, { every: 400 });
    const after = showAfter && step?.number;
    const shown = after ? step.after : frame;
    if (!shown?.digest)
      return h(
        "p.blank",
        null,
        shown ? "This frame was not kept, or has expired" : "There is no frame here",
      );
    const src = apiUrl(path`/runs/${run.id}/frames/${shown.digest}.png`);
    return h("a.frame", { href: src, target: "_blank", title: "Open at full size" }, [
      h("img", {
        src,
        width: shown.width,
        height: shown.height,
        alt: `The screen ${after ? "after" : "at"}: ${label}`,
      }),
      !after && step?.mark && actionMarker(step.mark, shown),
    ]);
  }

  const item = ({ label, step }, at) =>
    button(
      [
        h("span.muted.ordinal", null, step?.number || ""),
        " ",
        h("span.clipped", null, label),
        " ",
        step && stepBadge(step),
      ],
      () => goTo(at),
      {
        class: "item",
        tabindex: at === index() ? 0 : -1,
        "aria-current": at === index() && "step",
      },
    );

  function view(run, replay) {
    positions = [
      { label: "Start", step: replay.opening, frame: replay.first },
      ...replay.steps.map((step) => ({ label: step.words, step, frame: step.before })),
      { label: run.ended ? "End" : "Live", frame: replay.last },
    ];
    if (position === null) {
      [position, showAfter] =
        run.ended && replay.steps.length ? firstView(run, replay) : [END, false];
      requestAnimationFrame(centreStep);
    }
    const current = positions[index()];
    return h(
      "div.split.player",
      null,
      h(
        "section.card",
        { "aria-label": "Screen" },
        h("div.screen", null, picture(run, current)),
        h(
          "div.row.apart.foot",
          null,
          h(
            "div.row",
            null,
            button("←", () => goTo(index() - 1), { "aria-label": "Previous step", ...REPEATS }),
            button("→", () => goTo(index() + 1), { "aria-label": "Next step", ...REPEATS }),
            h(
              "span.muted",
              null,
              current.step?.number
                ? `Step ${current.step.number} of ${replay.steps.at(-1).number}`
                : current.label,
            ),
          ),
          current.step?.number > 0 &&
            button(["Show the result ", kbd("A")], toggleResult, {
              "aria-pressed": String(showAfter),
            }),
        ),
      ),
      h(
        "div.stack",
        null,
        h("nav.card.list.steps", { "aria-label": "Steps" }, positions.map(item)),
        current.step &&
          h("section.card.padded", { "aria-label": "This step" }, stepDetails(current.step)),
      ),
    );
  }

  return { view, onkey };
}
