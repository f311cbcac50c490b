// Numbers and times, for people.

import { serverNow } from "./api/clock";
import type { Timestamp } from "./api/types";

export const sum = (numbers: (number | undefined)[]): number =>
  numbers.reduce<number>((total, each) => total + (each ?? 0), 0);

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

export const number = (value = 0): string => (value >= 100 ? WHOLE : SMALL).format(value);

export const count = (value: number | undefined, noun: string): string =>
  `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Says 0% and 100% only when that is so, but for the error of a sum. */
export function percent(fraction = 0): string {
  const rounded = WHOLE.format(fraction * 100);
  if (rounded === "0" && fraction > 0) return "<1%";
  if (rounded === "100" && Math.abs(fraction - 1) > 1e-9) return fraction < 1 ? ">99%" : ">100%";
  return `${rounded}%`;
}

export const millis = ({ seconds = 0, nanos = 0 }: Timestamp): number =>
  seconds * 1000 + nanos / 1e6;

export function duration(span: number): string {
  if (span < 1000) return `${Math.max(Math.round(span), 0)} ms`;
  const seconds = Math.floor(span / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  if (hours < 24) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

export function ago(time: Timestamp): string {
  const span = serverNow() - millis(time);
  return span < 1000 ? "just now" : `${duration(span).split(" ", 2).join(" ")} ago`;
}

/** In the browser's time zone, as 2026-03-01 09:30:00. */
export const dateAndTime = (time: Timestamp): string =>
  new Date(millis(time)).toLocaleString("sv-SE");

/** For the server's sentences, which give times in UTC. */
export const withLocalTimes = (text = ""): string =>
  text.replace(/\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/g, (time) => {
    const seconds = Date.parse(time) / 1000;
    return Number.isNaN(seconds) ? time : dateAndTime({ seconds });
  });
