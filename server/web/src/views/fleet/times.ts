// Times that may be ahead, in the browser's time zone.

import type { Timestamp } from "../../api/types";
import { duration, millis } from "../../format";
import { serverNow } from "../../live";

const CLOCK = new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit" });
const DAY = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short" });
const HALF_YEAR = 183 * 86_400_000;

export const clockText = (time: number): string => CLOCK.format(time);
export const dayText = (time: number): string => DAY.format(time).replace(",", "");

/** As 09:30 if it is today, and else as Tue 3 Mar 09:30. */
export function shortTime(time: number): string {
  const [date, now] = [new Date(time), new Date(serverNow())];
  if (date.toDateString() === now.toDateString()) return clockText(time);
  const year = Math.abs(time - now.getTime()) > HALF_YEAR ? ` ${date.getFullYear()}` : "";
  return `${dayText(time)}${year} ${clockText(time)}`;
}

/** As "09:30 (in 2 h 5 min)". */
export function when(time: Timestamp): string {
  const left = millis(time) - serverNow();
  if (left < 1000) return shortTime(millis(time));
  const minutes = Math.round(left / 60_000);
  const span = left < 60_000 ? duration(left) : duration(minutes * 60_000).replace(/ 0 \w+$/, "");
  return `${shortTime(millis(time))} (in ${span})`;
}

export function period(starts: Timestamp = {}, ends?: Timestamp): string {
  const from = millis(starts) <= serverNow() ? "since" : "from";
  return `${from} ${when(starts)} until ${ends ? shortTime(millis(ends)) : "it is withdrawn"}`;
}
