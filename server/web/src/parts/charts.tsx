// Bars. Each has its figures beside it as text, so colour is never the only sign.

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
