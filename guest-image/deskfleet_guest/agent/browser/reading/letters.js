// The part of a text node that a person could read.

const LONGEST_TEXT = 60000,
  MOST_CLIPPED_WORDS = 2000;
const range = new Range();

/** Words that are cut off are left out. Gives the text and its box, or nothing. */
function lettersOf(node, reach, around) {
  let text = node.data.slice(0, LONGEST_TEXT);
  range.selectNodeContents(node);
  const box = boxOf(range.getBoundingClientRect()),
    shown = meet(box, reach);
  if (shown[2] - shown[0] <= 1 || shown[3] - shown[1] <= SLIVER) return;
  if (reach[2] - reach[0] <= SLIVER || isStranded(box, around)) return;
  const letters = text.replace(/[\s\p{M}\p{Cf}]/gu, "").length,
    height = box[3] - box[1];
  if (height < SMALLEST_FONT || ((box[2] - box[0]) * height) / letters < 2 * SMALLEST_FONT) return;
  if (shown.some((edge, side) => Math.abs(edge - box[side]) > SLIVER)) {
    let count = 0;
    text = text.replace(/\S{1,40}/gu, (word, at) => {
      if (++count > MOST_CLIPPED_WORDS) return "\0";
      range.setStart(node, at);
      range.setEnd(node, at + word.length);
      const whole = boxOf(range.getBoundingClientRect()),
        part = meet(whole, reach);
      const enough = Math.min((whole[3] - whole[1]) / 3, 10);
      return part[2] - part[0] > 1 && part[3] - part[1] >= enough ? word : "\0";
    });
    if (!/[^\s\0]/.test(text)) return;
    text = text.replace(/\0[\s\0]*/g, "… ");
  }
  return { text, box: shown };
}

/** The short string that `::before` or `::after` puts in an element, such as a cross. */
function generatedText(element) {
  return ["::before", "::after"]
    .map(pseudo => {
      const style = getComputedStyle(element, pseudo);
      const shown = style.display != "none" && style.visibility == "visible" && +style.opacity;
      return (shown && style.content.match(/^"([^"\\]{1,30})"$/)?.[1]) || "";
    })
    .join("")
    .replace(/\p{Co}/gu, "");
}

const PICTURES = wordsOf("img video canvas picture image path rect circle ellipse polygon");

/** Text that is lost on its ancestors' backgrounds may lie on something else, such as a photo. */
function liesOnOther({ inks, opacity, point, layer, lineage }, backdrops) {
  const shows = paint => (!paint || paint.length) && showsOn(inks, paint, opacity);
  while (layer.box && !holds(layer.box, point)) layer = layer.under;
  for (let at = lineage, steps = 0; at && steps < 8; at = at.up, steps++) {
    for (const pseudo of ["::before", "::after"]) {
      const style = getComputedStyle(at.node, pseudo);
      const laidUnder = style.content != "none" && style.position == "absolute";
      if (laidUnder && parseFloat(style.height) > 8 && shows(paintOf(style))) return true;
    }
    if (at.node == layer.node) break;
  }
  const isAncestor = (node, at = lineage) =>
    at && (at.node == node || isAncestor(node, at.up ?? null));
  return backdrops.some(
    ({ node, box, paint }) => holds(box, point) && !isAncestor(node) && shows(paint),
  );
}

/** With an `item`, text that is lost on its background is kept until `liesOnOther` is asked. */
function isLegible(outer, box, item) {
  const { style, opacity, layer, lineage } = outer;
  outer.inks ??=
    style.visibility == "visible" && parseFloat(style.fontSize) >= SMALLEST_FONT
      ? inksOf(style, lineage.node instanceof SVGElement).concat(outer.clippedInks)
      : [];
  const point = centre(box),
    inks = outer.inks;
  if (opacity < FAINTEST || !inks.length) return false;
  if (showsOn(inks, groundAt(layer, point), opacity)) return true;
  if (item) doubtful.push({ item, inks, opacity, point, layer, lineage });
  return Boolean(item);
}
