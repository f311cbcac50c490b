// Which jobs the list and the groups cover.

import { useEffect, useRef } from "react";

import { countJobs } from "../../api/jobs";
import type { JobFilter } from "../../api/jobs";
import { number, sum } from "../../format";
import { useLive } from "../../live";
import { Choice, submitting } from "../../parts/small";
import { type Fields, href, Link, navigate, useFields } from "../../router";
import { JOB_STATES } from "../../states";

/** What jobs can be filtered and grouped by: each field of the URL with its label. */
export const FACETS = [
  ["queue", "Queue"],
  ["jobSet", "Job set"],
  ["owner", "Owner"],
  ["pool", "Pool"],
  ["cluster", "Cluster"],
  ["node", "Node"],
] as const;

const AGES: [string, string][] = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last day"],
  ["168", "Last week"],
];

export const FIRST_PAGE: Fields = { after: undefined, skip: undefined };

const statesIn = (fields: Fields): string[] => fields.state?.split(",").filter(Boolean) ?? [];

export function filterOf(fields: Fields): JobFilter {
  const hours = Number(fields.hours);
  return {
    ...Object.fromEntries(FACETS.map(([name]) => [name, fields[name]])),
    states: statesIn(fields).map((state) => state.toUpperCase()),
    submittedFrom:
      hours > 0
        ? { seconds: Math.max(Math.floor(Date.now() / 1000 - hours * 3600), 0) }
        : undefined,
  };
}

export const isFiltered = (fields: Fields): boolean =>
  Boolean(fields.state ?? fields.hours) || FACETS.some(([name]) => fields[name]);

export function FilterForm(): JSX.Element {
  const [fields, hrefOf] = useFields();
  const form = useRef<HTMLFormElement>(null);
  // What is typed stays until the URL changes. Making the form anew would lose the focus.
  const url = hrefOf({});
  useEffect(() => {
    for (const input of form.current?.querySelectorAll("input") ?? []) {
      input.value = new URLSearchParams(location.search).get(input.name) ?? "";
    }
  }, [url]);

  const apply = (changes: Fields): void => navigate(hrefOf({ ...changes, ...FIRST_PAGE }));
  return (
    <form ref={form} className="filters" aria-label="Filter" onSubmit={submitting(apply)}>
      {FACETS.map(([name, label]) => (
        <label key={name}>
          <span>{label}</span>
          <input name={name} spellCheck={false} />
        </label>
      ))}
      <Choice
        label="Submitted"
        value={fields.hours}
        options={AGES}
        onChoose={(hours) => apply({ hours })}
      />
      <button className="primary">Filter</button>
      {isFiltered(fields) && (
        <Link className="button" to={href("jobs", { by: fields.by })}>
          Clear
        </Link>
      )}
    </form>
  );
}

/** Each state with its count, to turn on and off. */
export function StateChips(): JSX.Element {
  const [fields, hrefOf] = useFields();
  const counts = useLive(
    () => countJobs({ ...filterOf(fields), states: [] }),
    hrefOf({ ...FIRST_PAGE, state: undefined, by: undefined }),
  ).value;
  const chosen = statesIn(fields);
  const chip = (state: string, jobs: number | undefined, isOn: boolean, next: string[]) => (
    <button
      key={state}
      className={`chip ${state}`}
      aria-pressed={isOn}
      onClick={() => navigate(hrefOf({ state: next.join(","), ...FIRST_PAGE }))}
    >
      {state} <strong>{counts ? number(jobs) : "…"}</strong>
    </button>
  );
  return (
    <div className="chips" role="group" aria-label="States">
      {chip("all", sum(Object.values(counts ?? {})), chosen.length === 0, [])}
      {JOB_STATES.map((state) => {
        const others = chosen.filter((each) => each !== state);
        const isOn = others.length < chosen.length;
        return chip(state, counts?.[state], isOn, isOn ? others : [...others, state]);
      })}
    </div>
  );
}
