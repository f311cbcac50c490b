// A report as tables, and as CSV.

import { getReportCsv, type Hours, type ReportRequest, type ReportRow } from "../../api/reports";
import { number } from "../../format";
import { useAction } from "../../live";
import { Failure } from "../../parts/layout";
import { Name } from "../../parts/small";
import { type Column, PagedTable } from "../../parts/table";
import { saveFile } from "../../save-file";
import { MEASURES, type Total } from "./sums";

const HOURS = new Intl.NumberFormat("en-US", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});

const HOUR_COLUMNS: Column<Hours>[] = MEASURES.map(({ label, field }) => ({
  title: label,
  kind: "number",
  cell: (row) => HOURS.format(row[field] ?? 0),
}));

/** Only a queue at the top of the tree has none, for its parent. */
export const shownName = (name?: string): string => name || "(none)";

export const PeriodTable = (props: { titles: [string, string]; rows: ReportRow[] }) => (
  <PagedTable
    label="Hours over time"
    field="skip"
    columns={[
      { title: props.titles[0], cell: ({ keys }) => keys[0] },
      { title: props.titles[1], cell: ({ keys }) => <Name>{shownName(keys[1])}</Name> },
      { title: "Jobs", kind: "number", cell: ({ jobs }) => number(jobs) },
      ...HOUR_COLUMNS,
    ]}
    rows={props.rows}
    keyOf={({ keys }) => keys.join(" ")}
  />
);

export const TotalsTable = (props: { title: string; totals: Total[] }): JSX.Element => (
  <PagedTable
    label="Totals"
    field="rank"
    columns={[
      { title: props.title, cell: ({ name }) => <Name>{shownName(name)}</Name> },
      ...HOUR_COLUMNS,
    ]}
    rows={props.totals}
    keyOf={({ name }) => name}
  />
);

export function CsvButton(props: { request: ReportRequest; days: string }): JSX.Element {
  const { request, days } = props;
  const action = useAction();
  const download = async (): Promise<void> =>
    saveFile(
      `berth-${request.by.join("-")}-${days}.csv`,
      [await getReportCsv(request)],
      "text/csv",
    );
  return (
    <>
      <Failure error={action.error} />
      <button aria-busy={action.isBusy} onClick={() => action.run(download)}>
        Download CSV
      </button>
    </>
  );
}
