// Keeps what the user is about to click in its place while a refresh changes what lies above it.

const main = document.querySelector("main");

/** What is under the mouse, or else the focused element if it is in view, or else the middle. */
function candidates() {
  const hovered = matchMedia("(hover: hover)").matches ? main.querySelectorAll(":hover") : [];
  if (hovered.length) return [...hovered].reverse();
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  const isInView = top > 0 && bottom < innerHeight;
  const middle = scrollY > 0 ? document.elementsFromPoint(innerWidth / 2, innerHeight / 2) : [];
  return [isInView && document.activeElement, ...middle].filter(
    (each) => each && each !== main && main.contains(each),
  );
}

const grow = (side, pixels) => {
  main.style[side] = `${Math.max(0, (parseFloat(main.style[side]) || 0) + pixels)}px`;
};

/**
 * Runs `change`, and scrolls by what it moved. A margin gives the room where there is none, until
 * the next change that the user asked for.
 */
export function keepingPlace(change, isAskedFor) {
  const before = candidates().map((node) => [node, node.getBoundingClientRect().top]);
  if (isAskedFor) dropAnchorMargins();
  change();
  const [node, top] = before.find(([each]) => each.isConnected) ?? [];
  const moved = () => (node ? Math.round(node.getBoundingClientRect().top - top) : 0);
  if (moved() > 0) grow("marginTop", -moved());
  if (moved()) scrollBy(0, moved());
  if (isAskedFor) return;
  if (moved() < 0) grow("marginTop", -moved());
  if (moved() > 0) {
    grow("marginBottom", moved() + Math.max(0, innerHeight - document.body.offsetHeight));
    scrollBy(0, moved());
  }
}

export function dropAnchorMargins() {
  main.style.marginTop = main.style.marginBottom = "";
}
