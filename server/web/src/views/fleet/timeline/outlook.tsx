// How the pool's capacity is expected to be divided over time: a chart, or the same as a table.

import { type PointerEvent, useState } from "react";

import type { Step, Timeline } from "../../../api/timelines";
import { dateAndTime, millis, sum } from "../../../format";
import { type Column, PagedTable } from "../../../parts/table";
import { amount } from "../../../resources";
import { shortTime } from "../times";
import { Axis, Gridlines, type Scale } from "./scale";

const STACKED = ["running", "reserved", "forecast"] as const;

const freeAt = ({ capacity = 0 }: Timeline, step: Step): number => {
  const free = capacity - sum([step.closed, ...STACKED.map((band) => step[band])]);
  return free > 1e-6 ? free : 0;
};

const BANDS: [string, string, (timeline: Timeline, step: Step) => number | undefined][] = [
  ["closed", "Closed, or held by other pods", (_, step) => step.closed],
  ["free", "Free", freeAt],
  ["forecast", "Forecast to start", (_, step) => step.forecast],
  ["reserved", "To start by reservation", (_, step) => step.reserved],
  ["running", "Running", (_, step) => step.running],
];

interface OutlookProps {
  timeline: Timeline;
  scale: Scale;
}

const stepsIn = ({ timeline, scale }: OutlookProps): Step[] =>
  timeline.steps.filter((step) => millis(step.at) < scale.end);

/** The outline of the area between an edge of the chart, at `base`, and each step's `level`. */
function outline(props: OutlookProps, base: number, level: (step: Step) => number): string {
  const moves = stepsIn(props).map(
    (step) =>
      `H${props.scale.place(millis(step.at))}V${100 - Math.min(Math.max(level(step), 0), 1) * 100}`,
  );
  return `M0 ${base}${moves.join("")}H100V${base}Z`;
}

export function OutlookChart(props: OutlookProps): JSX.Element {
  const { timeline, scale } = props;
  const { capacity = 1, resource, steps } = timeline;
  // As a fraction of the width, which outlasts new answers.
  const [pointed, setPointed] = useState<number>();
  const point = ({ clientX, currentTarget }: PointerEvent): void => {
    const { left, width } = currentTarget.getBoundingClientRect();
    setPointed((clientX - left) / width);
  };
  const time = scale.start + (pointed ?? 0) * (scale.end - scale.start);
  const step = steps.filter((each) => millis(each.at) <= time).at(-1) ?? steps[0];
  const height = (top: number) => (each: Step) =>
    sum(STACKED.slice(0, top + 1).map((band) => each[band])) / capacity;
  return (
    <div className="outlook">
      <div className="outlook-figures">
        <strong>{pointed === undefined ? "Now" : `Expected at ${shortTime(time)}`}</strong>
        <dl>
          {BANDS.map(([band, title, figure]) => (
            <div key={band}>
              <dt>
                <span className={`swatch band-${band}`} />
                {title}
              </dt>
              <dd>{amount(resource, figure(timeline, step))}</dd>
            </div>
          ))}
        </dl>
      </div>
      <div>
        <div
          className="outlook-plot"
          onPointerMove={point}
          onPointerDown={point}
          onPointerLeave={() => setPointed(undefined)}
        >
          <svg
            viewBox="0 0 100 100"
            preserveAspectRatio="none"
            role="img"
            aria-label="The division of the pool over time. Show as: Table has its figures."
          >
            <path
              className="band-closed"
              d={outline(props, 0, (each) => 1 - (each.closed ?? 0) / capacity)}
            />
            {STACKED.map((band, top) => (
              <path key={band} className={`band-${band}`} d={outline(props, 100, height(top))} />
            )).reverse()}
          </svg>
          <Gridlines scale={scale} />
          {pointed !== undefined && (
            <span className="gridline pointed" style={{ left: `${100 * pointed}%` }} />
          )}
        </div>
        <Axis scale={scale} />
      </div>
    </div>
  );
}

export function OutlookTable(props: OutlookProps): JSX.Element {
  const { timeline } = props;
  const steps = stepsIn(props);
  const columns: Column<Step>[] = [
    { title: "From", cell: (step) => (step === steps[0] ? "now" : dateAndTime(step.at)) },
    ...[...BANDS].reverse().map(([, title, figure]): Column<Step> => ({
      title,
      kind: "number",
      cell: (step) => amount(timeline.resource, figure(timeline, step)),
    })),
  ];
  const keyOf = (step: Step): string => `${steps.indexOf(step)}`;
  return <PagedTable label="Steps" field="skip" columns={columns} rows={steps} keyOf={keyOf} />;
}
