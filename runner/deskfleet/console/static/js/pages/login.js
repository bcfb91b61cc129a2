// What the take-over page shows of a login's or a draft's run while the user is not driving it.

import { get, hasRole, path, session } from "../api.js";
import { button, heading, note, runBadge, withCodeSpans } from "../components.js";
import { takeOver } from "../controls.js";
import { h } from "../dom.js";
import { capitalize } from "../format.js";
import { runAction } from "../notices.js";

export const signInTitle = (run) => (run.login ? `Sign in to ${run.login}` : run.task);

/** Why the run calls for a person, if it does now. */
export async function callReason(run) {
  if (run.waiting_on !== "person" || !hasRole("operate")) return null;
  return (await get(path`/runs/${run.id}/takeover`)).reason;
}

/** What a draft asks for, with the row's values on lines of their own. */
export const draftRequest = (reason) =>
  note("plain", ...reason.split("\n").flatMap((line) => [line, h("br")]));

function draftProgress(run, reason) {
  if (run.ended) return note("plain", "This step has ended. The terminal says what comes next.");
  if (run.waiting_on === "person" && reason) return draftRequest(reason);
  return note("plain", "Please wait…");
}

function progress(run, reason) {
  if (!run.login) return draftProgress(run, reason);
  if (run.status === "verified") return note("good", "Signed in. You can close this page.");
  if (run.ended)
    return note("bad", "Not signed in. ", withCodeSpans(capitalize(run.reason ?? run.status)));
  if (run.operator) return note("plain", `${run.operator} is signing in.`);
  if (run.waiting_on === "approval") return note("warn", "An action waits for approval.");
  if (run.waiting_on !== "person") return note("plain", "Please wait…");
  return [
    reason && note("warn", reason),
    h("p", null, "Take over the browser, sign in, and hand back once the site has let you in."),
  ];
}

export const loginView = (run, reason) => [
  heading({
    title: signInTitle(run),
    beside: runBadge(run),
    below: session.user.run ? run.task : h("a", { href: path`#/run/${run.id}` }, run.task),
    actions:
      run.waiting_on === "person" &&
      hasRole("operate") &&
      button("Take over", () => runAction(() => takeOver(run.id)), { class: "primary" }),
  }),
  h("section.stack", { role: "status" }, progress(run, reason)),
];
