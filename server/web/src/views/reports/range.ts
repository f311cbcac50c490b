// The days that a report covers. They are in UTC, as the server's sums and budgets are.

import type { Fields } from "../../router";

const DAY_MILLIS = 86_400_000;
const MOST_DAYS_BY_DEFAULT = 92;
// The server knows of nothing earlier.
export const EARLIEST_DAY = "2020-01-01";

export interface Range {
  /** Both are included, and are written as 2030-01-31. */
  first: string;
  last: string;
  step: "day" | "month";
}

const dayAt = (millis: number): string => new Date(millis).toISOString().slice(0, 10);
const isDay = (text: string): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);

export const addDays = (day: string, days: number): string =>
  dayAt(Date.parse(day) + days * DAY_MILLIS);

function startOfMonth(day: string, monthsLater = 0): string {
  const date = new Date(day);
  return dayAt(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + monthsLater));
}

/** Each with its field in the URL, and its first and last day. */
export const PRESETS: [string, string, (today: string) => [string, string]][] = [
  ["7d", "Last 7 days", (today) => [addDays(today, -6), today]],
  ["", "Last 30 days", (today) => [addDays(today, -29), today]],
  ["90d", "Last 90 days", (today) => [addDays(today, -89), today]],
  ["this-month", "This month", (today) => [startOfMonth(today), today]],
  ["last-month", "Last month", (day) => [startOfMonth(day, -1), addDays(startOfMonth(day), -1)]],
  ["12m", "Last 12 months", (today) => [startOfMonth(today, -11), today]],
];

/** Or what is wrong with the URL's fields. */
export function rangeIn(fields: Fields, now: number): Range | string {
  const today = dayAt(now);
  const preset = PRESETS.find(([name]) => name === (fields.range ?? ""));
  if (!preset) return `range: ${fields.range} is not known; choose one above.`;
  const [usualFirst, usualLast] = preset[2](today);
  const { from = usualFirst, to = usualLast } = fields;
  const wrong = [from, to].find((day) => !isDay(day));
  if (wrong !== undefined) return `${wrong} is no day; give one such as ${today}.`;
  const first = from < EARLIEST_DAY ? EARLIEST_DAY : from;
  const last = to > today ? today : to;
  if (first > last) return `The first day, ${first}, is after ${last}; give an earlier one.`;
  const isShort = last < addDays(first, MOST_DAYS_BY_DEFAULT);
  const step = fields.step === "day" || fields.step === "month" ? fields.step : undefined;
  return { first, last, step: step ?? (isShort ? "day" : "month") };
}

/** Each of its days or months, as a report names them. */
export function periodsOf({ first, last, step }: Range): string[] {
  const periods = new Set<string>();
  for (let day = first; day <= last; day = addDays(day, 1)) {
    periods.add(step === "day" ? day : day.slice(0, 7));
  }
  return [...periods];
}
