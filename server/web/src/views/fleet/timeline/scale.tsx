// The stretch of time that the timeline shows.

import type { Timeline } from "../../../api/timelines";
import type { Timestamp } from "../../../api/types";
import { millis } from "../../../format";
import { clockText, dayText } from "../times";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

interface Span {
  name: string;
  label: string;
  length: number;
  tick: number;
}

const LONGEST: Span = { name: "30d", label: "30 days", length: 30 * DAY, tick: 7 * DAY };
export const SPANS: Span[] = [
  { name: "15m", label: "15 minutes", length: 15 * MINUTE, tick: 3 * MINUTE },
  { name: "1h", label: "1 hour", length: HOUR, tick: 15 * MINUTE },
  { name: "3h", label: "3 hours", length: 3 * HOUR, tick: 30 * MINUTE },
  { name: "6h", label: "6 hours", length: 6 * HOUR, tick: HOUR },
  { name: "12h", label: "12 hours", length: 12 * HOUR, tick: 2 * HOUR },
  { name: "24h", label: "24 hours", length: DAY, tick: 4 * HOUR },
  { name: "3d", label: "3 days", length: 3 * DAY, tick: DAY },
  { name: "7d", label: "7 days", length: 7 * DAY, tick: 2 * DAY },
  LONGEST,
];

/** The shortest that takes in most starts and ends. One far-off job should not squash the rest. */
export function fittingSpan({ now, running = [], waiting = [], windows = [] }: Timeline): Span {
  const most = (times: (Timestamp | undefined)[]): number => {
    const ahead = times.flatMap((time) => (time ? [millis(time) - millis(now)] : []));
    return ahead.sort((a, b) => a - b)[Math.floor(0.8 * ahead.length)] ?? 0;
  };
  const forJobs = Math.max(
    most(waiting.map((row) => row.starts)),
    most(running.map((row) => row.lastEnd)),
  );
  const forWindow = most([windows[0]?.starts]);
  const needed = Math.max(forJobs, forJobs === 0 || forWindow < 2 * forJobs ? forWindow : 0);
  return SPANS.find(({ length }) => length >= 1.2 * (needed || HOUR / 2)) ?? LONGEST;
}

export class Scale {
  readonly end: number;
  /** Round times of the browser's zone. */
  readonly ticks: number[] = [];

  constructor(
    readonly start: number,
    { length, tick }: Span,
  ) {
    this.end = start + length;
    const date = new Date(start);
    date.setHours(0, 0, 0, 0);
    while (date.getTime() < this.end) {
      if (date.getTime() > start) this.ticks.push(date.getTime());
      // By the wall clock, so that summer time moves no tick off the hour.
      const before = date.getTime();
      date.setMinutes(date.getMinutes() + tick / MINUTE);
      if (date.getTime() <= before) date.setTime(before + tick);
    }
  }

  /** From 0 to 100. */
  place = (time: number): number =>
    Math.min(Math.max((100 * (time - this.start)) / (this.end - this.start), 0), 100);
}

export const Gridlines = ({ scale }: { scale: Scale }): JSX.Element => (
  <>
    {scale.ticks.map((tick) => (
      <span key={tick} className="gridline" style={{ left: `${scale.place(tick)}%` }} />
    ))}
  </>
);

/** Leaves out the labels that would run into "now" or off the end. */
export const Axis = ({ scale }: { scale: Scale }): JSX.Element => (
  <div className="time-axis" aria-hidden>
    <span className="now">now</span>
    {scale.ticks
      .filter((tick) => scale.place(tick) > 14 && scale.place(tick) < 94)
      .map((tick) => (
        <span key={tick} style={{ left: `${scale.place(tick)}%` }}>
          {clockText(tick) === "00:00" ? dayText(tick).split(" ", 2).join(" ") : clockText(tick)}
        </span>
      ))}
  </div>
);
