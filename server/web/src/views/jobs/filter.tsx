// Which jobs the list and the groups cover.

import { type RefObject, useEffect, useRef } from "react";

import type { JobFilter, StateCounts } from "../../api/jobs";
import { count } from "../../format";
import { serverNow } from "../../live";
import { Chip, Choice, submitting } from "../../parts/small";
import { type Fields, href, Link, navigate, useFields } from "../../router";
import { JOB_STATES } from "../../states";
import { totalOf } from "./counts";

/** What jobs can be filtered and grouped by: each field of the URL with its label. */
export const FACETS = [
  ["queue", "Queue"],
  ["jobSet", "Job set"],
  ["owner", "Owner"],
  ["pool", "Pool"],
  ["cluster", "Cluster"],
  ["node", "Node"],
] as const;

const TYPED = [["search", "Id, name or client id"], ...FACETS] as const;

/** Links set these, and only then are they shown. */
const TIES = [
  ["array", "Array"],
  ["gang", "Gang"],
] as const;

const AGES: [string, string][] = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last day"],
  ["168", "Last week"],
];

export const FIRST_PAGE: Fields = { after: undefined, skip: undefined };

export const statesIn = (fields: Fields): string[] => [
  ...new Set(fields.state?.toLowerCase().split(",").filter(Boolean)),
];

/** The timeline writes the end of an id after an ellipsis, which is copied with it. */
export const withoutEllipsis = (search: string): string => search.replace(/^…(?=\w{6}$)/, "");

/** A job's page writes its node as CLUSTER/NAME. */
function placeOf({ cluster, node }: Fields): Fields {
  const named = /^(?<cluster>[^/]+)\/(?<node>.+)$/.exec(node ?? "")?.groups;
  return named && (!cluster || cluster === named.cluster) ? named : { cluster, node };
}

export function filterOf(fields: Fields): JobFilter {
  const hours = Number(fields.hours);
  const seconds = Math.max(Math.floor(serverNow() / 1000 - hours * 3600), 0);
  return {
    ...Object.fromEntries(TYPED.map(([name]) => [name, fields[name]])),
    ...placeOf(fields),
    search: fields.search && withoutEllipsis(fields.search),
    arrayIds: fields.array ? [fields.array] : [],
    gangIds: fields.gang ? [fields.gang] : [],
    states: statesIn(fields).map((state) => state.toUpperCase()),
    submittedFrom: hours > 0 ? { seconds } : undefined,
  };
}

export const isFiltered = (fields: Fields): boolean =>
  Boolean(fields.state ?? fields.hours) || [...TYPED, ...TIES].some(([name]) => fields[name]);

/** What is in force, which is not what has only been typed. */
export function describeFilter(fields: Fields): string {
  const named = [...TYPED, ...TIES].filter(([name]) => fields[name]);
  const parts = [
    ...named.map(([name, label]) => `${label.toLowerCase()} “${fields[name]}”`),
    statesIn(fields).join(" or "),
    Number(fields.hours) > 0 && `submitted in the last ${count(Number(fields.hours), "hour")}`,
  ].filter(Boolean);
  return parts.length > 0
    ? `every page of the filter (${parts.join(", ")})`
    : "all queues, with no filter";
}

export interface Filtering {
  form: RefObject<HTMLFormElement>;
  /** Goes to the first page with these changes, and with all that has been typed. */
  apply: (changes?: Fields) => void;
}

export function useFiltering(): Filtering {
  const [fields, hrefOf] = useFields();
  const form = useRef<HTMLFormElement>(null);
  const inputs = (): HTMLInputElement[] => [...(form.current?.querySelectorAll("input") ?? [])];
  // What is typed stays until the URL's filter changes. Making the form anew would lose the focus.
  const url = hrefOf(FIRST_PAGE);
  useEffect(() => {
    const given = new URLSearchParams(location.search);
    for (const input of inputs()) input.value = given.get(input.name) ?? "";
  }, [url]);

  // A name may really begin or end with a space, if a link gave it.
  const textOf = ({ name, value }: HTMLInputElement): [string, string] => [
    name,
    value === fields[name] ? value : value.trim(),
  ];
  const apply = (changes: Fields = {}): void =>
    navigate(hrefOf({ ...Object.fromEntries(inputs().map(textOf)), ...changes, ...FIRST_PAGE }));
  return { form, apply };
}

export function FilterForm({ form, apply }: Filtering): JSX.Element {
  const [fields] = useFields();
  return (
    <form
      ref={form}
      className="filters job-filters"
      aria-label="Filter"
      onSubmit={submitting(() => apply())}
    >
      {[...TYPED, ...TIES.filter(([name]) => fields[name])].map(([name, label]) => (
        <label key={name}>
          <span>{label}</span>
          <input name={name} spellCheck={false} autoCapitalize="off" />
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
export function StateChips(props: {
  counts?: StateCounts;
  apply: Filtering["apply"];
}): JSX.Element {
  const { counts, apply } = props;
  const chosen = statesIn(useFields()[0]);
  const chip = (state: string, jobs: number | undefined, isOn: boolean, next: string[]) => (
    <Chip
      key={state}
      label={state}
      kind={state}
      count={counts && (jobs ?? 0)}
      isOn={isOn}
      onPress={() => apply({ state: next.join(",") })}
    />
  );
  return (
    <div className="chips" role="group" aria-label="States">
      {chip("all", totalOf(counts), chosen.length === 0, [])}
      {JOB_STATES.map((state) => {
        const others = chosen.filter((each) => each !== state);
        const isOn = others.length < chosen.length;
        return chip(state, counts?.[state], isOn, isOn ? others : [...others, state]);
      })}
    </div>
  );
}
