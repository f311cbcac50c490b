import type { FormEvent, ReactNode } from "react";

import type { Timestamp } from "../api/types";
import { ago, dateAndTime, millis, number } from "../format";

/** `kind` is a job's state, or good, warning or bad. */
export const Badge = (props: { kind: string; children?: ReactNode }): JSX.Element => (
  <span className={`badge ${props.kind}`}>{props.children ?? props.kind}</span>
);

/** A long one wraps. Cut anywhere, two could look the same, and a phone shows no tooltip. */
export const Name = ({ children }: { children?: string }): JSX.Element => (
  <span className="long-name" title={children}>
    {children}
  </span>
);

export const Ago = ({ time }: { time?: Timestamp }): JSX.Element | null =>
  time ? (
    <time dateTime={new Date(millis(time)).toISOString()} title={dateAndTime(time)}>
      {ago(time)}
    </time>
  ) : null;

/** Leaves out the terms that have no value. */
export const Facts = ({ facts }: { facts: [string, ReactNode][] }): JSX.Element => (
  <dl className="facts">
    {facts
      .filter(([, value]) => value !== undefined)
      .map(([term, value]) => (
        <div key={term}>
          <dt>{term}</dt>
          <dd>{value}</dd>
        </div>
      ))}
  </dl>
);

interface ChipProps {
  label: string;
  /** As a badge's. */
  kind: string;
  /** Absent until it is known. */
  count?: number;
  isOn: boolean;
  onPress: () => void;
}

export const Chip = ({ label, kind, count, isOn, onPress }: ChipProps): JSX.Element => (
  <button className={`chip ${kind}`} aria-pressed={isOn} onClick={onPress}>
    {label} <strong>{count === undefined ? "…" : number(count)}</strong>
  </button>
);

interface ChoiceProps {
  label: string;
  value?: string;
  /** Each value with its text. */
  options: [string, string][];
  onChoose: (value: string) => void;
}

export function Choice({ label, value = "", options, onChoose }: ChoiceProps): JSX.Element {
  const isListed = options.some(([each]) => each === value);
  return (
    <label>
      <span>{label}</span>
      <select value={value} onChange={(event) => onChoose(event.target.value)}>
        {options.map(([each, text]) => (
          <option key={each} value={each}>
            {text}
          </option>
        ))}
        {!isListed && <option>{value}</option>}
      </select>
    </label>
  );
}

export const anyOf = (names: string[]): [string, string][] => [
  ["", "All"],
  ...[...new Set(names)].map((name): [string, string] => [name, name]),
];

/** A form's onSubmit, which gives `use` the text of each named field. */
export const submitting =
  (use: (fields: Record<string, string>) => void) =>
  (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    use(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>);
  };
