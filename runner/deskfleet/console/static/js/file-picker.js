// A control for choosing or dropping one file of rows.

import { h } from "./dom.js";
import { toast } from "./notices.js";

const MAX_BYTES = 200 * 1024 * 1024; // what a tab can hold; the server's own limit is lower

/**
 * `onfile` is given {name, data}. The bytes are read at once, so that what is started is what was
 * checked, even if the file is saved again in between.
 */
export function filePicker(label, hint, onfile) {
  async function take([file, ...others]) {
    if (others.length) return toast("Choose one file at a time.", "bad");
    if (!file) return;
    if (file.size > MAX_BYTES) return toast(`${file.name} is too large.`, "bad");
    const data = await file.arrayBuffer().catch(() => null);
    if (data) onfile({ name: file.name, data });
    else toast(`${file.name} cannot be read. Choose a saved file, and not a folder.`, "bad");
  }

  async function onchange({ target }) {
    await take([...target.files]);
    target.value = ""; // or choosing the same file again, once it is corrected, would do nothing
  }

  function ondrop(event) {
    event.preventDefault();
    take([...event.dataTransfer.files]);
  }

  return h(
    "label.drop",
    { ondrop, ondragover: (event) => event.preventDefault() },
    h("input", { type: "file", "aria-label": label, onchange }),
    h("span.button", null, label),
    h("span.muted", null, hint),
  );
}

/** A file that is dropped beside the control would otherwise replace the console in its tab. */
export function ignoreStrayDrops() {
  for (const name of ["dragover", "drop"])
    addEventListener(name, (event) => {
      if (event.dataTransfer.types.includes("Files")) event.preventDefault();
    });
}
