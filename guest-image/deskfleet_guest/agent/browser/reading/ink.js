// Whether text stands out from what is behind it. A colour is [red, green, blue, alpha].

const FAINTEST = 0.1,
  LEAST_CONTRAST = 1.15,
  SMALLEST_FONT = 4;
const colours = new Map();
let palette;

/** A canvas knows every colour space that a computed style can be in. */
function colour(text) {
  if (!colours.has(text)) {
    let parts = text
      .match(/^rgba?\((.*)\)$/)?.[1]
      .split(",")
      .map(Number);
    if (!parts) {
      palette ??= new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
      palette.clearRect(0, 0, 1, 1);
      palette.fillStyle = "transparent";
      palette.fillStyle = text;
      palette.fillRect(0, 0, 1, 1);
      parts = [...palette.getImageData(0, 0, 1, 1).data];
      parts[3] /= 255;
    }
    colours.set(text, [...parts, 1].slice(0, 4));
  }
  return colours.get(text);
}

const coloursIn = text => (text.match(/\b(rgba?|color|(ok)?l(ab|ch))\([^)]*\)/g) ?? []).map(colour);

function over(top, under, opacity = 1) {
  const alpha = top[3] * opacity;
  return under.map((part, at) => (at == 3 ? 1 : top[at] * alpha + part * (1 - alpha)));
}

function luminance(rgb) {
  const [red, green, blue] = rgb.map(part => (part / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function standsOut(ink, ground, opacity) {
  const seen = over(ink, ground, opacity);
  const [a, b] = [luminance(seen) + 0.05, luminance(ground) + 0.05];
  const otherHue = seen.some((part, at) => Math.abs(part - ground[at]) > 64);
  return otherHue || Math.max(a / b, b / a) >= LEAST_CONTRAST;
}

/** How much of an element and its content is let through. */
function opacityOf(style) {
  let opacity = +style.opacity;
  for (const [, filter, amount] of style.filter.matchAll(/(opacity|blur)\(([\d.e-]+)/g)) {
    opacity *= filter == "opacity" ? amount : amount < 4;
  }
  const mask = style.maskImage;
  if (mask.includes("gradient") && !mask.includes("url(")) {
    opacity *= Math.max(...coloursIn(mask).map(stop => stop[3]));
  }
  return opacity;
}

/** The colours that an element's background may have at any spot, or null for a picture. */
function paintOf(style) {
  const image = style.backgroundImage,
    base = colour(style.backgroundColor);
  if (image.includes("url(")) return null;
  const stops = image == "none" ? [] : coloursIn(image);
  return (stops.length ? stops.map(stop => (stop[3] ? stop : base)) : [base]).filter(c => c[3]);
}

/** The colours under a point, from a chain of backgrounds. Null if there is a picture. */
function groundAt(layer, point) {
  while (layer.box && !holds(layer.box, point)) layer = layer.under;
  if (!layer.paint || layer.paint.every(paint => paint[3] == 1)) return layer.paint;
  const under = groundAt(layer.under, point);
  return under && layer.paint.map(paint => over(paint, under[0]));
}

/** Every colour that an element's letters are drawn in. */
function inksOf(style, isSvg) {
  if (isSvg) {
    if (style.fill.startsWith("url("))
      return [
        [0, 0, 0, 1],
        [255, 255, 255, 1],
      ];
    const fill = colour(style.fill);
    return [[...fill.slice(0, 3), fill[3] * style.fillOpacity], colour(style.stroke)];
  }
  const inks = [colour(style.webkitTextFillColor), ...coloursIn(style.textShadow)];
  if (parseFloat(style.webkitTextStrokeWidth)) inks.push(colour(style.webkitTextStrokeColor));
  return inks;
}

const showsOn = (inks, grounds, opacity) =>
  inks.some(ink =>
    grounds
      ? grounds.some(ground => standsOut(ink, ground, opacity))
      : ink[3] * opacity >= FAINTEST,
  );
