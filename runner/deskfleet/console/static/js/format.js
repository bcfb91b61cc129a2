// Formatting of numbers, dates, durations and costs.

const DATE = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export const number = (value) => value.toLocaleString("en");
export const count = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;
export const date = (seconds) => DATE.format(seconds * 1000);
export const words = (name) => name.replaceAll("_", " ");
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function dollars(usd) {
  if (usd === null) return "unknown";
  const digits = usd <= 0 || usd >= 1 ? 2 : usd < 0.0001 ? 6 : 4;
  return usd.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    minimumFractionDigits: digits,
  });
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export const elapsed = (run, now) =>
  run.started ? duration((run.ended ?? now) - run.started) : "–";
