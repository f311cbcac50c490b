// Stacked columns over time. Each layer has a pattern as well as a colour.

import { type KeyboardEvent, useState } from "react";

import { number, sum } from "../../format";
import { Name } from "../../parts/small";

/** reports.css has a style for each, and one for the others. */
export const MOST_NAMED_LAYERS = 6;
const MOST_DATES = 4;
const TICK = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export interface Layer {
  label: string;
  kind: string;
}

/** Round values from zero up to at least `most`. */
function ticksUpTo(most: number): number[] {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = ([1, 2, 5].find((each) => each * power * 4 >= most) ?? 10) * power;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

interface ChartProps {
  label: string;
  /** From the bottom up. */
  layers: Layer[];
  /** Each period's value in each layer. Some value must be above zero. */
  stacks: Map<string, number[]>;
}

/** The legend has the figures of the column that the pointer or the arrow keys are on, or of all. */
export function ColumnChart({ label, layers, stacks }: ChartProps): JSX.Element {
  const [pointedAt, setPointedAt] = useState<string>();
  const periods = [...stacks.keys()];
  const ticks = ticksUpTo(Math.max(...[...stacks.values()].map(sum)));
  const height = (value = 0): string => `${(value / (ticks.at(-1) ?? 1)) * 100}%`;
  const pointed = stacks.get(pointedAt ?? "");
  const figures = layers.map((_, layer) =>
    sum((pointed ? [pointed] : [...stacks.values()]).map((stack) => stack[layer])),
  );

  const move = (event: KeyboardEvent): void => {
    const from = periods.indexOf(pointedAt ?? "");
    const last = periods.length - 1;
    const steps = {
      ArrowLeft: from < 0 ? last : from - 1,
      ArrowRight: from + 1,
      Home: 0,
      End: last,
    };
    const to = (steps as Record<string, number>)[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    setPointedAt(periods[to]);
  };
  const stride = Math.ceil(periods.length / MOST_DATES);
  return (
    <div className="column-chart">
      <div
        className="plot"
        role="img"
        aria-label={`${label}. The left and right arrow keys give each column's figures.`}
        tabIndex={0}
        onKeyDown={move}
        onBlur={() => setPointedAt(undefined)}
        onMouseLeave={() => setPointedAt(undefined)}
      >
        {ticks.map((tick) => (
          <div key={tick} className="rule" style={{ bottom: height(tick) }}>
            <span>{TICK.format(tick)}</span>
          </div>
        ))}
        {periods.map((period, index) => (
          <div
            key={period}
            className={period === pointedAt ? "column pointed" : "column"}
            onMouseEnter={() => setPointedAt(period)}
          >
            {layers.map(({ kind }, layer) => {
              const value = stacks.get(period)?.[layer];
              return value ? (
                <i key={kind} className={kind} style={{ height: height(value) }} />
              ) : null;
            })}
            {index % stride === Math.floor((stride - 1) / 2) && <time>{period}</time>}
          </div>
        ))}
      </div>
      <div className="readout" role="status">
        <p>
          <strong>{pointed ? pointedAt : "Whole range"}</strong>
          <strong>{number(sum(figures))}</strong>
        </p>
        <ul aria-label="Legend">
          {layers.map(({ label, kind }, layer) => (
            <li key={kind}>
              <span className={`swatch ${kind}`} />
              <Name>{label}</Name>
              <span>{number(figures[layer])}</span>
            </li>
          ))}
        </ul>
      </div>
    </div>
  );
}
