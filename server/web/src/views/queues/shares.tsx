// Each queue's share of each pool, against its entitlement and its demand.

import type { QueueShare } from "../../api/queues";
import { count, number, percent, sum } from "../../format";
import { Bar } from "../../parts/charts";
import { Card, Empty } from "../../parts/layout";
import { type Column, PagedTable } from "../../parts/table";
import { describeAmounts } from "../../resources";
import { Link, useFields } from "../../router";
import { QueueLink } from "./links";
import type { Tree } from "./tree";

/** Of one queue, or the sum of some others. */
type Share = QueueShare & { queue?: string; others?: number };

const ROWS_OF_OVERVIEW = 8;

export const SHARE_LEGEND = { share: "Share held", mark: "Entitlement", demand: "Demand" };

export const isBusy = (share: QueueShare): boolean =>
  Boolean(share.queuedJobs ?? share.runningJobs);

const sharesOf = ({ byName }: Tree): Share[] =>
  [...byName.values()]
    .filter(({ queue }) => !queue.hasChildren)
    .flatMap(({ name, queue }) => (queue.pools ?? []).map((share) => ({ ...share, queue: name })))
    .filter(isBusy);

export const busyPoolsOf = (tree: Tree): string[] =>
  [...new Set(sharesOf(tree).map((share) => share.pool))].sort();

export const SHARE_FIGURES: Column<QueueShare>[] = [
  {
    title: "Of the pool",
    kind: "chart",
    cell: (share) => (
      <Bar
        stretches={[
          { kind: "demand", to: share.demand ?? 0 },
          { kind: "share", to: share.share ?? 0, title: describeAmounts(share.allocated) },
        ]}
        mark={share.entitlement ?? 0}
      />
    ),
  },
  { title: "Share", kind: "number", cell: (share) => percent(share.share) },
  { title: "Entitled", kind: "number", cell: (share) => percent(share.entitlement) },
  { title: "Demand", kind: "number", cell: (share) => percent(share.demand) },
];

const QUEUE_COLUMN: Column<Share> = {
  title: "Queue",
  cell: ({ queue, others }) =>
    queue ? <QueueLink name={queue} /> : <span className="quiet">{count(others, "other")}</span>,
};

type Figure = "share" | "entitlement" | "demand" | "runningJobs" | "queuedJobs";
const total = (shares: Share[], figure: Figure): number => sum(shares.map((each) => each[figure]));

const mostHeldFirst = (a: Share, b: Share): number =>
  (b.share ?? 0) - (a.share ?? 0) || (b.entitlement ?? 0) - (a.entitlement ?? 0);

/** Those that hold most, by name so that rows keep their places, and then the sum of the rest. */
function overviewOf(pool: string, ranked: Share[]): Share[] {
  const named = ranked.length > ROWS_OF_OVERVIEW ? ROWS_OF_OVERVIEW - 1 : ranked.length;
  const rows = ranked.slice(0, named).sort((a, b) => a.queue!.localeCompare(b.queue!));
  const rest = ranked.slice(named);
  if (rest.length === 0) return rows;
  const sums = (["share", "entitlement", "demand"] as const).map(
    (f) => [f, total(rest, f)] as const,
  );
  return [...rows, { pool, others: rest.length, ...Object.fromEntries(sums) }];
}

function PoolChart({ pool, shares }: { pool: string; shares: Share[] }): JSX.Element {
  const [fields, hrefOf] = useFields();
  const ranked = [...shares].sort(mostHeldFirst);
  const running = number(total(shares, "runningJobs"));
  const waiting = number(total(shares, "queuedJobs"));
  return (
    <Card title={`Pool ${pool}`} aside={`${running} running · ${waiting} in line`}>
      <PagedTable
        label={`Shares of ${pool}`}
        field="rank"
        columns={[QUEUE_COLUMN, ...SHARE_FIGURES]}
        rows={fields.pool ? ranked : overviewOf(pool, ranked)}
        keyOf={(share) => share.queue ?? ""}
      />
      {!fields.pool && shares.length > ROWS_OF_OVERVIEW && (
        <Link to={hrefOf({ pool })}>All {count(shares.length, "queue")}</Link>
      )}
    </Card>
  );
}

export function PoolCharts({ tree }: { tree: Tree }): JSX.Element {
  const [fields] = useFields();
  const shares = sharesOf(tree);
  const pools = busyPoolsOf(tree).filter((pool) => !fields.pool || pool === fields.pool);
  return pools.length === 0 ? (
    <Empty title="No shares to chart">A queue has a share while its jobs run or wait.</Empty>
  ) : (
    <div className="cards wide shares">
      {pools.map((pool) => (
        <PoolChart key={pool} pool={pool} shares={shares.filter((share) => share.pool === pool)} />
      ))}
    </div>
  );
}
