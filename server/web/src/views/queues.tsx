import { listQueues } from "../api/berth";
import type { Queue, QueueShare } from "../api/types";
import { count, number, percent, sum } from "../format";
import { useLive } from "../live";
import { Bar, Legend } from "../parts/charts";
import { Card, Empty, Loaded, Page } from "../parts/layout";
import { anyOf, Badge, Choice } from "../parts/small";
import { type Column, CountedPager, PAGE_SIZE, skipIn, Table } from "../parts/table";
import { describeAmount, describeAmounts, parseQuantity } from "../resources";
import { href, Link, navigate, useFields } from "../router";

type Share = QueueShare & { queue: string };

const QUEUES_PER_SMALL_CHART = 8;

const nameOf = (queue: Queue): string => queue.definition.queue.name;

const sharesOf = (queues: Queue[]): Share[] =>
  queues
    .filter((queue) => !queue.hasChildren)
    .flatMap((queue) => (queue.pools ?? []).map((share) => ({ ...share, queue: nameOf(queue) })))
    .filter((share) => share.queuedJobs ?? share.runningJobs);

const SHARE_COLUMNS: Column<Share>[] = [
  { title: "Queue", cell: ({ queue }) => <Link to={href("jobs", { queue })}>{queue}</Link> },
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

function PoolChart(props: { pool: string; shares: Share[]; isAlone: boolean }): JSX.Element {
  const { pool, shares, isAlone } = props;
  const shown = [...shares]
    .sort((a, b) => (b.entitlement ?? 0) - (a.entitlement ?? 0))
    .slice(0, isAlone ? undefined : QUEUES_PER_SMALL_CHART)
    .sort((a, b) => a.queue.localeCompare(b.queue));
  const total = (field: "runningJobs" | "queuedJobs"): string =>
    number(sum(shares.map((share) => share[field])));
  return (
    <Card
      title={`Pool ${pool}`}
      aside={`${total("runningJobs")} running · ${total("queuedJobs")} waiting`}
    >
      <Table
        label={`Shares of ${pool}`}
        columns={SHARE_COLUMNS}
        rows={shown}
        keyOf={(s) => s.queue}
      />
      {shown.length < shares.length && (
        <Link to={href("queues", { pool })}>All {count(shares.length, "queue")}</Link>
      )}
    </Card>
  );
}

const describeLimits = ({ definition }: Queue): string =>
  (definition.limits ?? [])
    .map(
      ({ resource, amount, pool }) =>
        describeAmount(resource, parseQuantity(amount)) + (pool ? ` in ${pool}` : ""),
    )
    .join(", ");

// A parent has no jobs of its own to list.
const jobsLink = (queue: Queue, text: string, state?: string): JSX.Element =>
  queue.hasChildren ? (
    <>{text}</>
  ) : (
    <Link to={href("jobs", { queue: nameOf(queue), state })}>{text}</Link>
  );

const QUEUE_COLUMNS: Column<Queue>[] = [
  {
    title: "Queue",
    cell: (queue) => (
      <>
        {jobsLink(queue, nameOf(queue))}{" "}
        {queue.definition.parent && <span className="quiet">in {queue.definition.parent} </span>}
        {(queue.definition.queue.cordoned ?? queue.cordonedAbove) && (
          <Badge kind="warning">cordoned</Badge>
        )}
      </>
    ),
  },
  {
    title: "Limits",
    cell: (queue) => describeLimits(queue) || <span className="quiet">none</span>,
  },
  {
    title: "Weight",
    kind: "number",
    cell: (queue) => number(1 / (queue.definition.queue.priorityFactor ?? 1)),
  },
  {
    title: "Running",
    kind: "number",
    cell: (queue) => jobsLink(queue, number(queue.runningJobs), "leased,pending,running"),
  },
  {
    title: "Waiting",
    kind: "number",
    cell: (queue) => jobsLink(queue, number(queue.queuedJobs), "queued"),
  },
];

function Standings({ queues }: { queues: Queue[] }): JSX.Element {
  const [fields, hrefOf] = useFields();
  const shares = sharesOf(queues);
  const busyPools = [...new Set(shares.map((share) => share.pool))].sort();
  const pools = busyPools.filter((pool) => !fields.pool || pool === fields.pool);
  const skip = skipIn(fields.skip);
  return (
    <>
      <div className="filters">
        <Choice
          label="Pool"
          value={fields.pool}
          options={anyOf(busyPools)}
          onChoose={(pool) => navigate(hrefOf({ pool }))}
        />
      </div>
      {pools.length === 0 && (
        <Empty title="No shares to chart">A queue has a share while its jobs run or wait.</Empty>
      )}
      <div className="cards wide">
        {pools.map((pool) => (
          <PoolChart
            key={pool}
            pool={pool}
            shares={shares.filter((share) => share.pool === pool)}
            isAlone={pools.length === 1}
          />
        ))}
      </div>
      <Card title="All queues">
        <Table
          label="Queues"
          columns={QUEUE_COLUMNS}
          rows={queues.slice(skip, skip + PAGE_SIZE)}
          keyOf={nameOf}
        />
        {queues.length > PAGE_SIZE && (
          <CountedPager skip={skip} total={queues.length} hrefOf={hrefOf} />
        )}
      </Card>
    </>
  );
}

export function Queues(): JSX.Element {
  const legend = { share: "Share held", mark: "Entitlement", demand: "Demand" };
  return (
    <Page title="Queues" tools={<Legend keys={legend} />}>
      <Loaded live={useLive(listQueues)}>
        {(queues) =>
          queues.length === 0 ? (
            <Empty title="There are no queues yet">
              Make one: <code>berth queue create NAME</code>
            </Empty>
          ) : (
            <Standings queues={queues} />
          )
        }
      </Loaded>
    </Page>
  );
}
