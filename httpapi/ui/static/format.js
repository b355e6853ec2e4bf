// Numbers, times and names as people read them.

const numbers = new Intl.NumberFormat("en");
const rates = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clocks = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const lists = new Intl.ListFormat("en-GB");

export const number = (n) => numbers.format(n);

// rate is for a load, whose unit is the user's and may be of any size.
export const rate = (n) => rates.format(n);

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const list = (names) => lists.format(names);

// when leaves out the date if that is today.
export function when(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? clocks : dates).format(date);
}

const units = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

// duration takes one of the API's, such as 26h3m0.5s, and keeps its two largest units.
export function duration(text) {
  const part = (unit) => Number(text.match(new RegExp(`([\\d.]+)${unit}(?!s)`))?.[1] ?? 0);
  const seconds = 3600 * part("h") + 60 * part("m") + part("s");
  const amounts = units.map(([unit, size], i) => [Math.floor((seconds % (units[i - 1]?.[1] ?? Infinity)) / size), unit]);
  const largest = amounts.findIndex(([amount]) => amount > 0);
  return largest < 0 ? "0\u00a0s" : amounts.slice(largest, largest + 2).filter(([amount]) => amount > 0).map((pair) => pair.join("\u00a0")).join(" ");
}

// sentence ends an API message, whose first word may be a name and so keeps its case.
export const sentence = (message) => (message.endsWith(".") ? message : `${message}.`);

// sortKey orders names as the API does: p2 before p10.
export function sortKey(name) {
  const key = name.replace(/0*(\d+)/g, (_, digits) => `0${String.fromCharCode(digits.length + 1)}${digits}`);
  return `${key}\0${name}`;
}

export const byKey = (a, b) => (a.key < b.key ? -1 : 1);

export const sortNames = (names) =>
  Array.from(names, (name) => ({ name, key: sortKey(name) })).sort(byKey).map(({ name }) => name);
