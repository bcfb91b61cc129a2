// One run: its live screen while it lasts, its replay, and how it ended.

import { get, hasRole, path, session } from "../api.js";
import {
  badge,
  button,
  definitionList,
  emptyState,
  heading,
  loginBadge,
  note,
  runBadge,
  toneClass,
  withCodeSpans,
} from "../components.js";
import { runControls, runPauseNote, takeOver } from "../controls.js";
import { h } from "../dom.js";
import { capitalize, count, elapsed, number } from "../format.js";
import { runAction } from "../notices.js";
import { valuePair } from "../row-outcomes.js";
import { rowList } from "./approval-facts.js";
import { player } from "./player.js";

export function runPage({ id, redraw }) {
  const replayPlayer = player(redraw);
  let run, replay, verification, version;

  /** A replay is read from the whole log, so it is fetched only when the run has moved on. */
  async function load() {
    const fresh = await get(path`/runs/${id}`);
    const latest = [fresh.status, fresh.steps, fresh.doing].join();
    if (latest !== version) {
      [replay, verification] = await Promise.all([
        get(path`/runs/${id}/replay`),
        fresh.started && fresh.ended && get(path`/runs/${id}/verification`),
      ]);
    }
    [run, version] = [fresh, latest];
  }

  function actions() {
    const { operator } = run;
    const canTakeOver =
      run.status === "running" && hasRole("operate") && (!operator || operator === session.user.name);
    return [
      ["approval", "person"].includes(run.waiting_on) &&
        h("a.button.primary", { href: path`#/inbox?run=${run.id}` }, "See the request"),
      canTakeOver &&
        button(operator ? "Go on driving" : "Take over", () => runAction(() => takeOver(run.id))),
      runControls(run),
    ];
  }

  const view = ({ now }) => [
    heading({
      above: [
        h("a", { href: "#/batches" }, "Batches"),
        " / ",
        h("a", { href: path`#/batch/${run.batch}` }, run.batch),
      ],
      title: run.task,
      beside: [loginBadge(run), runBadge(run), verification && verificationBadge(verification)],
      below: [run.id, replay.model, run.backend, run.worker].filter(Boolean).join(" · "),
      actions: !run.ended && actions(),
    }),
    run.hold && runPauseNote(run.hold),
    run.reason && reasonNote(run),
    verification &&
      !verification.ok &&
      note(
        "bad",
        "Do not rely on this replay. ",
        [verification.missing, ...verification.problems].filter(Boolean).join(" "),
      ),
    run.ended && replay.notices.map((notice) => note("plain", withCodeSpans(notice))),
    run.rows?.length > 0 &&
      h(
        "section.card.padded",
        { "aria-label": "Row" },
        rowList(run.rows.map(({ line, cells }) => ({ line, cells: Object.entries(cells) }))),
      ),
    run.started ? replayPlayer.view(run, replay) : notStarted(run),
    h(
      "section.card.padded.stack",
      { "aria-label": "Outcome" },
      definitionList("figures", [
        run.driver && ["Driver", run.driver],
        ["Steps", number(run.steps)],
        ["Refusals", number(run.refusals)],
        ["Model cost", run.cost],
        ["Time", elapsed(run, now)],
      ]),
      run.ended && outcome(run, replay, verification),
    ),
  ];

  return { title: "Run", load, view, onkey: (event) => run.started && replayPlayer.onkey(event) };
}

function reasonNote({ status, reason, doubts }) {
  const unsettled = doubts.find(({ state }) => state === "unknown");
  return note(
    doubts.length && !unsettled ? "plain" : toneClass(status),
    withCodeSpans(capitalize(reason)),
    unsettled && [
      " ",
      h("a", { href: path`#/inbox?write=${unsettled.id}` }, "See it in the inbox"),
    ],
  );
}

const notStarted = ({ ended }) =>
  ended
    ? emptyState("It never started", "So there is nothing to replay.")
    : emptyState("Not started yet", "Its desktop appears here as soon as it starts.");

const verificationBadge = ({ ok }) =>
  h("span.badge", { class: ok ? "good" : "bad" }, ok ? "log verifies" : "log does not verify");

function outcome(run, replay, verification) {
  const { answer, cause, proved, values, other_attempts: others } = run;
  const { checks, sessions } = replay;
  const lines = (items) =>
    h(
      "ul.lines",
      null,
      items.map((item) => h("li", null, item)),
    );
  return definitionList("terms ruled", [
    cause && ["cause", h("code", null, cause)],
    ...Object.entries(values).map(valuePair),
    Object.keys(proved ?? {}).length > 0 && [
      "the row's values",
      lines(
        Object.entries(proved).map(([column, by]) => [
          h(
            "span.badge",
            { class: by.length ? "good" : "warn" },
            by.length ? "proved" : "not proved",
          ),
          ` ${column}`,
          by.length > 0 && h("span.muted", null, ` by ${by.join(", ")}`),
        ]),
      ),
    ],
    [
      "checks",
      checks.length
        ? lines(
            checks.map((check) => [badge(check.outcome), ` ${check.kind} check ${check.number}`]),
          )
        : "None ran.",
    ],
    sessions.length > 0 && [
      "session",
      lines(
        sessions.map(({ login, run, expired }) => [
          `${login}`,
          run && [", signed in by ", h("a", { href: path`#/run/${run}` }, run)],
          expired && ", found expired",
        ]),
      ),
    ],
    answer !== null && [
      "the model's answer",
      h("span.quoted", null, typeof answer === "string" ? answer : JSON.stringify(answer, null, 2)),
    ],
    verification?.ok && [
      "audit log",
      [
        count(verification.records, "record"),
        verification.signed ? ", signed" : ", not signed",
        `, ${count(verification.frames, "frame")}`,
        verification.expired_frames > 0 && `, ${number(verification.expired_frames)} expired`,
        verification.unchecked_frames > 0 &&
          `, ${number(verification.unchecked_frames)} not checked`,
      ],
    ],
    others.length > 0 && [
      "other attempts",
      lines(
        others.map((other) => [
          badge(other.status),
          " ",
          h("a", { href: path`#/run/${other.id}` }, other.id),
        ]),
      ),
    ],
  ]);
}
