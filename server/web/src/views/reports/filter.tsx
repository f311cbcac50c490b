// What a report covers, and how it is split.

import { useEffect, useRef } from "react";

import { Choice, submitting } from "../../parts/small";
import { type Fields, navigate, useFields } from "../../router";
import { EARLIEST_DAY, PRESETS, type Range } from "./range";

export const GROUPINGS: [string, string][] = [
  ["queue", "Queue"],
  ["parent", "Parent queue"],
  ["user", "User"],
  ["pool", "Pool"],
];

export const FIRST_PAGES: Fields = { skip: undefined, rank: undefined };

export function ReportFilter({ by, range }: { by: string; range?: Range }): JSX.Element {
  const [fields, hrefOf] = useFields();
  const hasOwnDays = Boolean(fields.from ?? fields.to);

  /** Also applies what is typed. A range stays relative to today until one of its days is edited. */
  const apply = ({ from, to, queue, user }: Fields, changes: Fields = {}): void => {
    const days = from === range?.first && to === range?.last ? {} : { from, to, range: undefined };
    const names = { queue: queue?.trim(), user: user?.trim() };
    navigate(hrefOf({ ...days, ...names, ...changes, ...FIRST_PAGES }));
  };
  const choose = (changes: Fields): void =>
    apply(Object.fromEntries(new FormData(form.current ?? undefined)) as Fields, changes);

  // What is typed stays until the URL changes. Making the form anew would lose the focus.
  const form = useRef<HTMLFormElement>(null);
  const [from, to, { queue, user }] = [
    range?.first ?? fields.from,
    range?.last ?? fields.to,
    fields,
  ];
  useEffect(() => {
    const values: Fields = { from, to, queue, user };
    for (const input of form.current?.querySelectorAll("input") ?? []) {
      input.value = values[input.name] ?? "";
    }
  }, [from, to, queue, user]);

  return (
    <form ref={form} className="filters" aria-label="Report" onSubmit={submitting(apply)}>
      <Choice label="By" value={by} options={GROUPINGS} onChoose={(by) => choose({ by })} />
      <Choice
        label="For each"
        value={range?.step ?? "day"}
        options={[
          ["day", "Day"],
          ["month", "Month"],
        ]}
        onChoose={(step) => choose({ step })}
      />
      <Choice
        label="Range"
        value={hasOwnDays ? "These days" : fields.range}
        options={PRESETS.map(([name, label]) => [name, label])}
        onChoose={(range) => choose({ range, from: undefined, to: undefined, step: undefined })}
      />
      <label>
        <span>First day, in UTC</span>
        <input name="from" type="date" min={EARLIEST_DAY} required />
      </label>
      <label>
        <span>Last day, in UTC</span>
        <input name="to" type="date" min={EARLIEST_DAY} required />
      </label>
      <label>
        <span>Only this queue</span>
        <input name="queue" spellCheck={false} />
      </label>
      <label>
        <span>Only this user</span>
        <input name="user" spellCheck={false} />
      </label>
      <button className="primary">Show</button>
    </form>
  );
}
