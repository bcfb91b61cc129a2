// <live-screen route label every>: a desktop, fetched again every so many milliseconds while it is
// in view. A picture that is no longer current is taken down, and never left to look live.

import { request } from "./api.js";
import { h, patch } from "./dom.js";

const ABSENCES = {
  withheld: "This task's screen is withheld",
  taken: "Hidden while a person drives",
  unreachable: "Disconnected",
};
const PATIENCE_MS = 10_000;

class LiveScreen extends HTMLElement {
  #tag = null;
  #inView = false;
  #watcher = new IntersectionObserver((entries) => (this.#inView = entries.at(-1).isIntersecting));
  #timer;

  connectedCallback() {
    this.#watcher.observe(this);
    this.#poll();
  }

  disconnectedCallback() {
    this.#watcher.disconnect();
    clearTimeout(this.#timer);
  }

  async #poll() {
    clearTimeout(this.#timer);
    const wanted = this.#inView && !document.hidden;
    if (wanted) await this.#fetch().catch((error) => this.#absent(error.code));
    if (!this.isConnected) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), wanted ? Number(this.getAttribute("every")) : 100);
  }

  async #fetch() {
    const response = await request(this.getAttribute("route"), {
      headers: this.#tag ? { "If-None-Match": this.#tag } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    this.onanswer(response);
    if (response.status === 304) return;
    if (response.status === 204) return this.#absent(response.headers.get("X-Screen-State"));
    const picture = await createImageBitmap(await response.blob());
    const { width, height } = picture;
    patch(
      this.#stage,
      h("canvas", { width, height, role: "img", "aria-label": this.getAttribute("label") }),
    );
    this.querySelector("canvas").getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    this.#tag = response.headers.get("ETag");
  }

  #absent(why) {
    this.#tag = null;
    patch(this.#stage, h("p.blank", null, ABSENCES[why] ?? "No screen just now"));
  }

  /** A child of its own, since the page's patches own this element's list of children. */
  get #stage() {
    return this.firstChild ?? this.appendChild(document.createElement("div"));
  }
}

customElements.define("live-screen", LiveScreen);

export const liveScreen = (route, label, every, onanswer = () => {}) =>
  h("live-screen", { key: route, route, label, every, onanswer });
