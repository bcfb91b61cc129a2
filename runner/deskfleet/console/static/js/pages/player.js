// Steps through a replay. Its places are the start, each step, and the end, which is the live
// screen for as long as the run lasts.

import { address, path } from "../api.js";
import { h } from "../dom.js";
import { speak } from "../notices.js";
import { button, kbd } from "../parts.js";
import { drawing } from "./mark.js";
import { flag, stepFacts } from "./step.js";
import { watch } from "./wall.js";

const END = Infinity;
const REPEATS = { "data-repeats": true };

export function player(redraw) {
  let place = null;
  let showAfter = false;
  let places = [];
  const index = () => Math.min(place, places.length - 1);

  function go(to) {
    place = to >= places.length - 1 ? END : Math.max(0, to);
    showAfter = false;
    redraw();
    const item = document.querySelector(".steps [aria-current=step]");
    const list = item.parentElement;
    if (list.contains(document.activeElement)) item.focus({ preventScroll: true });
    list.scrollTop = item.offsetTop - (list.clientHeight - item.offsetHeight) / 2;
    speak(item.textContent);
  }

  function flip() {
    showAfter = !showAfter;
    redraw();
  }

  function onkey({ key }) {
    const act = {
      ArrowLeft: () => go(index() - 1),
      ArrowRight: () => go(index() + 1),
      Home: () => go(0),
      End: () => go(END),
      a: flip,
    }[key];
    act?.();
    return Boolean(act);
  }

  function picture(run, { label, step, frame }) {
    if (place === END && !run.ended) return watch(run, { every: 400 });
    const after = showAfter && step?.number;
    const shown = after ? step.after : frame;
    if (!shown?.digest)
      return h(
        "p.blank",
        null,
        shown ? "This frame was not kept, or has expired" : "There is no frame here",
      );
    const src = address(path`/runs/${run.id}/frames/${shown.digest}.png`);
    return [
      h("img", {
        src,
        width: shown.width,
        height: shown.height,
        alt: `The screen ${after ? "after" : "at"}: ${label}`,
      }),
      !after && step?.mark && drawing(step.mark, shown),
    ];
  }

  const item = ({ label, step }, at) =>
    button(
      [
        h("span.muted.ordinal", null, step?.number || ""),
        " ",
        h("span.clipped", null, label),
        " ",
        step && flag(step),
      ],
      () => go(at),
      {
        class: "item",
        tabindex: at === index() ? 0 : -1,
        "aria-current": at === index() && "step",
      },
    );

  function view(run, replay) {
    places = [
      { label: "Start", step: replay.opening, frame: replay.first },
      ...replay.steps.map((step) => ({ label: step.words, step, frame: step.before })),
      { label: run.ended ? "End" : "Live", frame: replay.last },
    ];
    place ??= run.ended && replay.steps.length ? 1 : END;
    const here = places[index()];
    return h(
      "div.split.player",
      null,
      h(
        "section.card",
        { "aria-label": "Screen" },
        h("div.screen", null, picture(run, here)),
        h(
          "div.row.apart.foot",
          null,
          h(
            "div.row",
            null,
            button("←", () => go(index() - 1), { "aria-label": "Previous step", ...REPEATS }),
            button("→", () => go(index() + 1), { "aria-label": "Next step", ...REPEATS }),
            h(
              "span.muted",
              null,
              here.step?.number
                ? `Step ${here.step.number} of ${replay.steps.at(-1).number}`
                : here.label,
            ),
          ),
          here.step?.number > 0 &&
            button(["Show the result ", kbd("A")], flip, { "aria-pressed": String(showAfter) }),
        ),
      ),
      h(
        "div.stack",
        null,
        h("nav.card.list.steps", { "aria-label": "Steps" }, places.map(item)),
        here.step && h("section.card.padded", { "aria-label": "This step" }, stepFacts(here.step)),
      ),
    );
  }

  return { view, onkey };
}
