// Turns a person's mouse and keys into actions on a desktop that they have taken over.

import { path, send } from "./api.js";
import { toast } from "./notices.js";

export const RELEASE_KEY = "F2";
const BUTTONS = ["left", "middle", "right"];
const NAMED_KEY =
  /^(Enter|Tab|Backspace|Delete|Escape|Insert|Home|End|Page(Up|Down)|Arrow\w+|F\d+)$/;
const NOTCH_PIXELS = 100;
const DOUBLE_CLICK_MS = 400;
const NEAR_PIXELS = 6;
const MAX_ACTIONS_PER_REQUEST = 100;

export class TakeoverInput {
  #route;
  #queue = [];
  #sending = null;
  #pressed = null;
  #gesture = null; // presses not sent yet: {at, point, button, clicks, isDown, timer}
  #wheel = { dx: 0, dy: 0 };

  constructor(run) {
    this.#route = path`/runs/${run}/takeover/input`;
  }

  /** Resolves once everything so far has reached the desktop. */
  idle = () => (this.#endGesture(), this.#sending);

  /** Event handlers for the element that wraps the desktop's canvas. */
  mouse = {
    onpointerdown: (event) => {
      const at = pointOf(event);
      const button = BUTTONS[event.button];
      if (!at || !button) return;
      const modifiers = modifiersOf(event);
      if (modifiers.length) return this.#push({ action: "click", at, button, modifiers });
      event.currentTarget.setPointerCapture(event.pointerId);
      if (this.#gesture?.button !== button || !this.#isAtGesture(event)) this.#endGesture();
      this.#gesture ??= { at, point: [event.clientX, event.clientY], button, clicks: 0 };
      this.#continueGesture(true);
    },
    onpointermove: (event) => {
      const to = pointOf(event);
      if (!to || this.#isAtGesture(event)) return;
      this.#endGesture();
      if (this.#queue.at(-1)?.action === "move") this.#queue.pop();
      this.#push({ action: "move", to });
    },
    onlostpointercapture: () => {
      if (this.#gesture?.isDown) this.#continueGesture(false);
      if (this.#pressed) this.#push({ action: "button_up", button: this.#pressed });
      this.#pressed = null;
    },
    onwheel: (event) => {
      event.preventDefault();
      const unit = event.deltaMode ? 3 : NOTCH_PIXELS;
      const total = {
        dx: this.#wheel.dx + event.deltaX / unit,
        dy: this.#wheel.dy + event.deltaY / unit,
      };
      const [dx, dy, at] = [Math.trunc(total.dx), Math.trunc(total.dy), pointOf(event)];
      this.#wheel = { dx: total.dx - dx, dy: total.dy - dy };
      if (at && (dx || dy)) this.#push({ action: "scroll", at, dx, dy });
    },
    oncontextmenu: (event) => event.preventDefault(),
  };

  /** Event handlers for a text area. Text is read from its value, so paste and IMEs work. */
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

  #isAtGesture({ clientX, clientY }) {
    const [x, y] = this.#gesture?.point ?? [];
    return Math.hypot(clientX - x, clientY - y) < NEAR_PIXELS;
  }

  /** A press waits for what follows, since the desktop never joins two clicks into a double one. */
  #continueGesture(isDown) {
    const gesture = Object.assign(this.#gesture, { isDown });
    clearTimeout(gesture.timer);
    if (!isDown && ++gesture.clicks === 3) return this.#endGesture();
    gesture.timer = setTimeout(() => this.#endGesture(), DOUBLE_CLICK_MS);
  }

  /** Sends the clicks so far, and a press that goes on as a hold or a drag. */
  #endGesture() {
    if (!this.#gesture) return;
    const { at, button, clicks, isDown, timer } = this.#gesture;
    this.#gesture = null;
    clearTimeout(timer);
    if (clicks) this.#push({ action: "click", at, button, count: clicks });
    if (!isDown) return;
    this.#pressed = button;
    this.#push({ action: "move", to: at }, { action: "button_down", button });
  }

  #push(...actions) {
    this.#endGesture();
    this.#queue.push(...actions);
    this.#sending ??= this.#drain();
  }

  /** Sends the queue one request at a time, to keep its order. An error discards the rest. */
  async #drain() {
    try {
      while (this.#queue.length)
        await send(this.#route, { actions: this.#queue.splice(0, MAX_ACTIONS_PER_REQUEST) });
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
  const scaled = (fraction, size) => Math.min(size - 1, Math.max(0, Math.floor(fraction * size)));
  return [
    scaled((clientX - box.left) / box.width, canvas.width),
    scaled((clientY - box.top) / box.height, canvas.height),
  ];
}

/** A Mac's Command key does what Ctrl does on the desktop. */
const modifiersOf = ({ ctrlKey, metaKey, altKey, shiftKey }) =>
  [(ctrlKey || metaKey) && "ctrl", altKey && "alt", shiftKey && "shift"].filter(Boolean);

/** The key combination of an event, or null if it produces text or is the browser's paste. */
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
