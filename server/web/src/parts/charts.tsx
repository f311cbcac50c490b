// Bars. Each has its figures beside it as text, so colour is never the only sign.

import { percent } from "../format";
import { amount, labelOf } from "../resources";

/** A stretch of a bar, in fractions of its length. `kind` is its class in charts.css. */
export interface Stretch {
  kind: string;
  from?: number;
  to: number;
  title?: string;
}

const clamp = (fraction: number): number => Math.min(Math.max(fraction || 0, 0), 1);

/** Later stretches cover earlier ones. */
export function Bar(props: { stretches: Stretch[]; mark?: number }): JSX.Element {
  return (
    <span className="bar" aria-hidden>
      <span className="track">
        {props.stretches.map(({ kind, from = 0, to, title }, index) => (
          <span
            key={index}
            className={kind}
            title={title}
            style={{ left: `${clamp(from) * 100}%`, width: `${(clamp(to) - clamp(from)) * 100}%` }}
          />
        ))}
      </span>
      {props.mark !== undefined && (
        <span className="mark" style={{ left: `${clamp(props.mark) * 100}%` }} />
      )}
    </span>
  );
}

/** Takes each meaning by its class. */
export const Legend = ({ keys }: { keys: Record<string, string> }): JSX.Element => (
  <ul className="legend" aria-label="Legend">
    {Object.entries(keys).map(([kind, meaning]) => (
      <li key={kind}>
        <span className={`swatch ${kind}`} />
        {meaning}
      </li>
    ))}
  </ul>
);

export const FILL_LEGEND = {
  allocated: "Allocated",
  unavailable: "Cordoned, or held by other pods",
};

interface FillProps {
  resource: string;
  capacity?: number;
  available?: number;
  allocated?: number;
  used?: number;
  isLabelled?: boolean;
}

/** How much of one resource is taken. */
export function Fill(props: FillProps): JSX.Element | null {
  const { resource, capacity = 0, available = 0, allocated = 0, used = 0 } = props;
  if (capacity === 0) return null;
  return (
    <span className="fill">
      <span className="figures">
        {props.isLabelled && <strong>{labelOf(resource)}</strong>}
        <span>
          {amount(resource, allocated)} of {amount(resource, capacity)}
        </span>
        <span className="percent">{percent(allocated / capacity)}</span>
      </span>
      <Bar
        stretches={[
          { kind: "unavailable", from: available / capacity, to: 1 },
          { kind: "allocated", to: allocated / capacity },
          { kind: "used", to: used / capacity },
        ]}
      />
    </span>
  );
}
