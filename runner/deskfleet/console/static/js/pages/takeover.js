// The take-over page, on which the signed-in user controls a run's desktop.

import { get, path, send, session } from "../api.js";
import { button, emptyState, heading, note } from "../components.js";
import { h } from "../dom.js";
import { duration } from "../format.js";
import { liveScreen } from "../live-screen.js";
import { runAction } from "../notices.js";
import { RELEASE_KEY, TakeoverInput } from "../takeover-input.js";
import { callReason, draftRequest, loginView, signInTitle } from "./login.js";

const URGENT_SECONDS = 60;
const lastReasons = new Map(); // by run: taking over ends the call, and opens this page afresh

export function takeoverPage({ id }) {
  const input = new TakeoverInput(id);
  const runLink = path`#/run/${id}`;
  let run, secondsLeft;
  let reason = lastReasons.get(id);
  // The link that `login` or `draft` prints opens no other page, so this one says what is asked.
  const standsAlone = (run) => run.login || session.user.run;

  const readSecondsLeft = ({ headers }) => (secondsLeft = headers.get("X-Seconds-Left"));
  const countdown = () =>
    h(
      "span.badge",
      { class: secondsLeft < URGENT_SECONDS ? "bad" : "plain", role: "timer" },
      `fails in ${duration(secondsLeft)} without input`,
    );

  async function handBack() {
    await input.idle();
    await send(path`/runs/${id}/takeover`, {}, "DELETE");
    if (standsAlone(run)) return null;
    location.hash = runLink;
    return "Handed back.";
  }

  async function load() {
    if (run?.ended) return; // the console of `deskfleet login` is about to stop
    const fresh = await get(path`/runs/${id}`);
    if (standsAlone(fresh)) reason = (await callReason(fresh)) ?? reason;
    lastReasons.set(id, reason);
    run = fresh;
  }

  const advice = () => (run.login || !session.user.run ? warning() : reason && draftRequest(reason));
  const warning = () =>
    run.login
      ? note(
          "plain",
          reason && [reason, " "],
          "Hand back once the site has let you in. If it has not, you get another go, ",
          "but a model that was under way sees the screen first.",
        )
      : note(
          "warn",
          "The screen that you hand back is stored, and goes to the model's vendor. ",
          "Finish signing in first, and leave nothing private on it or in its clipboard.",
        );

  function onkeydown(event) {
    if (event.key !== RELEASE_KEY) return input.keyboard.onkeydown(event);
    event.preventDefault();
    document.getElementById("hand-back").focus();
  }

  function onmousedown(event) {
    event.preventDefault();
    event.currentTarget.querySelector("textarea").focus({ preventScroll: true });
  }

  function view() {
    if (run.operator !== session.user.name) {
      if (standsAlone(run)) return loginView(run, reason);
      const why = run.ended ? "The run has ended. " : "You have not taken it over. ";
      return emptyState(
        "You are not driving this desktop",
        why,
        h("a", { href: runLink }, "See the run"),
      );
    }
    return [
      heading({
        title: run.login ? signInTitle(run) : run.task,
        beside: [h("span.badge.warn", null, "you are driving"), secondsLeft && countdown()],
        below: "While you drive, the model can neither see nor act, and no key or frame is stored.",
        actions: button("Hand back", () => runAction(handBack), {
          id: "hand-back",
          class: "primary",
        }),
      }),
      advice(),
      h(
        "section.card.driven",
        null,
        h(
          "div.screen",
          { ...input.mouse, onmousedown },
          liveScreen(
            path`/runs/${id}/takeover/screen`,
            "The desktop that you are driving",
            120,
            readSecondsLeft,
          ),
          h("textarea.unseen", {
            ...input.keyboard,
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

  return { title: "Driving", load, view };
}
