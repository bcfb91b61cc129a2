// Turns a person's mouse and keys into actions on a desktop that they have taken over.

import { path, send } from "./api.js";
import { toast } from "./notices.js";

export const RELEASE_KEY = "F2";
const BUTTONS = ["left", "middle", "right"];
const NAMED_KEY =
  /^(Enter|Tab|Backspace|Delete|Escape|Insert|Home|End|Page(Up|Down)|Arrow\w+|F\d+)$/;
const NOTCH_PIXELS = 100;
const MOST_AT_ONCE = 100;

export class Hands {
  #route;
  #queue = [];
  #sending = null;
  #pressed = null;
  #wheel = { dx: 0, dy: 0 };

  constructor(run) {
    this.#route = path`/runs/${run}/takeover/input`;
  }

  /** Resolves once everything so far has reached the desktop. */
  idle = () => this.#sending;

  /** For the element around the desktop's canvas. */
  mouse = {
    onpointerdown: (event) => {
      const at = pointOf(event);
      const button = BUTTONS[event.button];
      if (!at || !button) return;
      const modifiers = modifiersOf(event);
      if (modifiers.length) return this.#push({ action: "click", at, button, modifiers });
      event.currentTarget.setPointerCapture(event.pointerId);
      this.#pressed = button;
      this.#push({ action: "move", to: at }, { action: "button_down", button });
    },
    onpointermove: (event) => {
      const to = pointOf(event);
      if (!to) return;
      if (this.#queue.at(-1)?.action === "move") this.#queue.pop();
      this.#push({ action: "move", to });
    },
    onlostpointercapture: () => {
      if (this.#pressed) this.#push({ action: "button_up", button: this.#pressed });
      this.#pressed = null;
    },
    onwheel: (event) => {
      event.preventDefault();
      const unit = event.deltaMode ? 3 : NOTCH_PIXELS;
      const turned = {
        dx: this.#wheel.dx + event.deltaX / unit,
        dy: this.#wheel.dy + event.deltaY / unit,
      };
      const [dx, dy, at] = [Math.trunc(turned.dx), Math.trunc(turned.dy), pointOf(event)];
      this.#wheel = { dx: turned.dx - dx, dy: turned.dy - dy };
      if (at && (dx || dy)) this.#push({ action: "scroll", at, dx, dy });
    },
    oncontextmenu: (event) => event.preventDefault(),
  };

  /** For a text area. Characters arrive as its input, so pasting, dead keys and IMEs all work. */
  keyboard = {
    onkeydown: (event) => {
      const keys = chordOf(event);
      if (!keys) return;
      event.preventDefault();
      this.#push({ action: "key", keys });
    },
    oninput: (event) => event.isComposing || this.#type(event.target),
    oncompositionend: (event) => this.#type(event.target),
  };

  #type(field) {
    if (field.value) this.#push({ action: "type", text: field.value });
    field.value = "";
  }

  #push(...actions) {
    this.#queue.push(...actions);
    this.#sending ??= this.#drain();
  }

  /** One request at a time keeps the order. After an error, what waited behind it is dropped. */
  async #drain() {
    try {
      while (this.#queue.length)
        await send(this.#route, { actions: this.#queue.splice(0, MOST_AT_ONCE) });
    } catch (error) {
      this.#queue = [];
      toast(`Some input did not arrive. ${error.message}`, "bad");
    }
    this.#sending = null;
  }
}

function pointOf({ currentTarget, clientX, clientY }) {
  const canvas = currentTarget.querySelector("canvas");
  if (!canvas) return null;
  const box = canvas.getBoundingClientRect();
  const scaled = (share, size) => Math.min(size - 1, Math.max(0, Math.floor(share * size)));
  return [
    scaled((clientX - box.left) / box.width, canvas.width),
    scaled((clientY - box.top) / box.height, canvas.height),
  ];
}

/** A Mac's Command key does what Ctrl does on the desktop. */
const modifiersOf = ({ ctrlKey, metaKey, altKey, shiftKey }) =>
  [(ctrlKey || metaKey) && "ctrl", altKey && "alt", shiftKey && "shift"].filter(Boolean);

/** Null for a key that makes text, or that is the browser's own paste. */
function chordOf(event) {
  const { key } = event;
  if (event.isComposing || event.getModifierState("AltGraph")) return null;
  const modifiers = modifiersOf(event);
  const isPaste = modifiers.includes("ctrl")
    ? key.toLowerCase() === "v"
    : event.shiftKey && key === "Insert";
  if (isPaste) return null;
  if (NAMED_KEY.test(key)) return [...modifiers, key].join("+");
  const isShortcut =
    key.length === 1 && (modifiers.includes("ctrl") || (event.altKey && /[a-z]/i.test(key)));
  return isShortcut
    ? [...modifiers, { " ": "space", "+": "plus" }[key] ?? key.toLowerCase()].join("+")
    : null;
}
