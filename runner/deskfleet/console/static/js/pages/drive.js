// A desktop that this person has taken over.

import { get, path, send, session } from "../api.js";
import { h } from "../dom.js";
import { duration } from "../format.js";
import { Hands, RELEASE_KEY } from "../hands.js";
import { liveScreen } from "../live-screen.js";
import { attempt } from "../notices.js";
import { button, empty, heading, note } from "../parts.js";

const URGENT_SECONDS = 60;

export function drivePage({ id }) {
  const hands = new Hands(id);
  const back = path`#/run/${id}`;
  let run, left;

  const noteTime = ({ headers }) => (left = headers.get("X-Seconds-Left"));
  const countdown = () =>
    h(
      "span.badge",
      { class: left < URGENT_SECONDS ? "bad" : "plain", role: "timer" },
      `fails in ${duration(left)} without input`,
    );

  async function handBack() {
    await hands.idle();
    await send(path`/runs/${id}/takeover`, {}, "DELETE");
    location.hash = back;
    return "Handed back.";
  }

  function onkeydown(event) {
    if (event.key !== RELEASE_KEY) return hands.keyboard.onkeydown(event);
    event.preventDefault();
    document.getElementById("hand-back").focus();
  }

  function onmousedown(event) {
    event.preventDefault();
    event.currentTarget.querySelector("textarea").focus({ preventScroll: true });
  }

  function view() {
    if (run.driver !== session.user.name) {
      const why = run.ended ? "The run has ended. " : "You have not taken it over. ";
      return empty("You are not driving this desktop", why, h("a", { href: back }, "See the run"));
    }
    return [
      heading({
        title: run.task,
        beside: [h("span.badge.warn", null, "you are driving"), left && countdown()],
        below: "While you drive, the model can neither see nor act, and no key or frame is stored.",
        actions: button("Hand back", () => attempt(handBack), {
          id: "hand-back",
          class: "primary",
        }),
      }),
      note(
        "warn",
        "The screen that you hand back is stored, and goes to the model's vendor. ",
        "Finish signing in first, and leave nothing private on it or in its clipboard.",
      ),
      h(
        "section.card.driven",
        null,
        h(
          "div.screen",
          { ...hands.mouse, onmousedown },
          liveScreen(
            path`/runs/${id}/takeover/screen`,
            "The desktop that you are driving",
            120,
            noteTime,
          ),
          h("textarea.unseen", {
            ...hands.keyboard,
            onkeydown,
            autocomplete: "off",
            autocapitalize: "off",
            spellcheck: "false",
            "aria-label": `The desktop's keyboard. Press ${RELEASE_KEY} to leave it.`,
          }),
        ),
        h(
          "p.foot.muted",
          null,
          h("span.when-free", null, "Click the desktop, or Tab to it, to type and paste there."),
          h(
            "span.when-held",
            null,
            `Your keys go to the desktop. Press ${RELEASE_KEY} to get them back.`,
          ),
        ),
      ),
    ];
  }

  return { title: "Driving", load: async () => (run = await get(path`/runs/${id}`)), view };
}
