// The sign-in page, which takes a token.

import { signIn } from "../api.js";
import { note } from "../components.js";
import { h } from "../dom.js";
import { brand } from "../nav-bar.js";

export function signInPage({ redraw, problem }) {
  function onsubmit(event) {
    event.preventDefault();
    signIn(event.target.elements.token.value.trim()).catch((error) => {
      problem = error.message;
      redraw();
    });
  }

  const view = () =>
    h(
      "form.card.stack.sign-in",
      { onsubmit },
      brand(),
      h("h1", null, "Sign in"),
      h(
        "label.field",
        null,
        "Token",
        h("input", {
          name: "token",
          type: "password",
          required: true,
          "data-focus": true,
          autocomplete: "current-password",
        }),
      ),
      problem && h("div", { role: "alert" }, note("bad", problem)),
      h("button.primary", null, "Sign in"),
      h(
        "p.muted",
        null,
        "Whoever runs this console can give you one. To make one, run this on the server:",
        h("br"),
        h("code", null, "deskfleet tokens create NAME --role view"),
      ),
    );

  return { title: "Sign in", view };
}
