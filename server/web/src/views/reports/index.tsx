import "./reports.css";

import { getReport, type ReportRequest, type ReportRow } from "../../api/reports";
import { useRights } from "../../api/rights";
import { count } from "../../format";
import { serverNow, useLive } from "../../live";
import { Card, Empty, Failure, Loaded, Page } from "../../parts/layout";
import { Choice } from "../../parts/small";
import { Link, navigate, useFields } from "../../router";
import { ColumnChart, MOST_NAMED_LAYERS } from "./chart";
import { FIRST_PAGES, GROUPINGS, ReportFilter } from "./filter";
import { addDays, periodsOf, type Range, rangeIn } from "./range";
import { type Measure, MEASURES, stacksOf, type Total, totalsOf } from "./sums";
import { CsvButton, PeriodTable, shownName, TotalsTable } from "./tables";

// Hours grow slowly, and adding them up is work for Postgres.
const PAUSE_MILLIS = 60_000;

const [GPU_HOURS, IDLE_HOURS, CPU_HOURS] = MEASURES;

interface ChartProps {
  title: string;
  rows: ReportRow[];
  totals: Total[];
  measure: Measure;
  range: Range;
}

function HoursChart({ title, rows, totals, measure, range }: ChartProps): JSX.Element {
  const all = totals.filter((total) => total[measure.field] > 0).map(({ name }) => name);
  if (all.length === 0) return <Empty title={`${measure.label} are zero in this range`} />;
  const names = all.slice(0, MOST_NAMED_LAYERS);
  const layers = names.map((name, index) => ({ label: shownName(name), kind: `layer-${index}` }));
  const others = all.length - names.length;
  if (others > 0) layers.push({ label: count(others, "other"), kind: "layer-others" });
  const stacks = stacksOf(rows, measure, periodsOf(range), names);
  return <ColumnChart label={title} layers={layers} stacks={stacks} />;
}

interface HoursProps {
  rows: ReportRow[];
  by: string;
  range: Range;
  request: ReportRequest;
}

function Hours({ rows, by, range, request }: HoursProps): JSX.Element {
  const [fields, hrefOf] = useFields();
  const usual = rows.some((row) => row.gpuHours) ? GPU_HOURS : CPU_HOURS;
  const measure = MEASURES.find(({ name }) => name === fields.measure) ?? usual;
  const totals = totalsOf(rows, measure);
  const grouping = GROUPINGS.find(([key]) => key === by)?.[1] ?? by;
  const isTable = fields.view === "table";
  const title = `${isTable ? "Hours" : measure.label} by ${grouping.toLowerCase()} and ${range.step}`;
  const days = `${range.first}-to-${range.last}`;
  const tools = (
    <div className="buttons">
      {!isTable && (
        <Choice
          label="Chart"
          value={measure.name}
          options={MEASURES.map(({ name, label }) => [name, label])}
          onChoose={(name) => navigate(hrefOf({ measure: name, ...FIRST_PAGES }))}
        />
      )}
      <Link className="button" to={hrefOf({ view: isTable ? undefined : "table" })}>
        Show as a {isTable ? "chart" : "table"}
      </Link>
      <CsvButton request={request} days={days} />
    </div>
  );
  return (
    <div className="stack hours">
      <Card title="Over time" heading={title} aside={tools}>
        {isTable ? (
          <PeriodTable titles={[range.step === "day" ? "Day" : "Month", grouping]} rows={rows} />
        ) : (
          <HoursChart {...{ title, rows, totals, measure, range }} />
        )}
        <small>
          Days and months are in UTC. The figures are renewed every minute.{" "}
          {(isTable || measure === IDLE_HOURS) && "Idle hours count only measured GPUs."}
        </small>
      </Card>
      <Card title="Totals" aside={<CsvButton request={{ ...request, by: [by] }} days={days} />}>
        <TotalsTable title={grouping} totals={totals} />
      </Card>
    </div>
  );
}

function Report({ by, range }: { by: string; range: Range }): JSX.Element {
  const [{ queue, user }] = useFields();
  const startOf = (day: string) => ({ seconds: Date.parse(day) / 1000 });
  const [from, until] = [startOf(range.first), startOf(addDays(range.last, 1))];
  const request = { by: [range.step, by], from, until, queue, user };
  const live = useLive(() => getReport(request), JSON.stringify(request), {
    pauseMillis: PAUSE_MILLIS,
  });
  return (
    <Loaded live={live}>
      {(rows) =>
        rows.length === 0 ? (
          <Empty title="No job ran in that time">
            {(queue ?? user) && "The names of the queue and the user must match exactly."}
          </Empty>
        ) : (
          <Hours {...{ rows, by, range, request }} />
        )
      }
    </Loaded>
  );
}

export function Reports(): JSX.Element {
  const [fields] = useFields();
  const { by = "queue" } = fields;
  const range = rangeIn(fields, serverNow());
  const isWrong = typeof range === "string";
  return (
    <Page title="Reports">
      <ReportFilter by={by} range={isWrong ? undefined : range} />
      {isWrong ? <Failure error={range} /> : <Report by={by} range={range} />}
      {!useRights().has("watch_all_events") && (
        <small>The site may leave out the queues that you may not watch.</small>
      )}
    </Page>
  );
}
