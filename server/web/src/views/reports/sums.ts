// A report's rows, added up for its chart and its totals.

import type { Hours, ReportRow } from "../../api/reports";
import { sum } from "../../format";

export const MEASURES = [
  { name: "gpu", label: "GPU hours", field: "gpuHours" },
  { name: "idle", label: "Idle GPU hours", field: "idleGpuHours" },
  { name: "cpu", label: "CPU hours", field: "cpuHours" },
  { name: "memory", label: "Memory GiB hours", field: "memoryGibHours" },
] as const;

export type Measure = (typeof MEASURES)[number];

/** The hours of one user, queue or pool over the whole range. */
export type Total = Required<Hours> & { name: string };

const addUp = (rows: Hours[]): Required<Hours> =>
  Object.fromEntries(
    MEASURES.map(({ field }) => [field, sum(rows.map((row) => row[field]))]),
  ) as Required<Hours>;

/** The most first. A row's keys are its period and its name. */
export function totalsOf(rows: ReportRow[], { field }: Measure): Total[] {
  const byName = new Map<string, ReportRow[]>();
  for (const row of rows) {
    const [, name = ""] = row.keys;
    if (!byName.has(name)) byName.set(name, []);
    byName.get(name)?.push(row);
  }
  return [...byName]
    .map(([name, itsRows]) => ({ name, ...addUp(itsRows) }))
    .sort((a, b) => b[field] - a[field] || a.name.localeCompare(b.name));
}

/** For each period, the hours of each of the names, and then of all others. */
export function stacksOf(
  rows: ReportRow[],
  { field }: Measure,
  periods: string[],
  names: string[],
): Map<string, number[]> {
  const stacks = new Map(periods.map((period) => [period, [...names.map(() => 0), 0]]));
  for (const row of rows) {
    const [period = "", name = ""] = row.keys;
    const stack = stacks.get(period) ?? [];
    const layer = names.includes(name) ? names.indexOf(name) : names.length;
    stack[layer] = (stack[layer] ?? 0) + (row[field] ?? 0);
  }
  return stacks;
}
