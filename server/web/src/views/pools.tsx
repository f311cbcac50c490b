import { listPools } from "../api/berth";
import type { Pool, PoolResource } from "../api/types";
import { count, number, percent, sum } from "../format";
import { useLive } from "../live";
import { Fill, FILL_LEGEND, Legend } from "../parts/charts";
import { Card, Loaded, NoClusters, Page } from "../parts/layout";
import { amount, labelOf, mainResources } from "../resources";
import { href, Link } from "../router";

const resourcesOf = (pools: Pool[]): string[] =>
  mainResources(pools.flatMap((pool) => Object.keys(pool.resources ?? {})));

const Tile = (props: { label: string; figure: string; note: string }): JSX.Element => (
  <div className="card tile">
    <span>{props.label}</span>
    <strong>{props.figure}</strong>
    <span>{props.note}</span>
  </div>
);

function Totals({ pools }: { pools: Pool[] }): JSX.Element {
  const clusters = new Set(pools.flatMap((pool) => pool.clusters ?? []));
  const total = (name: string, field: keyof PoolResource): number =>
    sum(pools.map((pool) => pool.resources?.[name]?.[field]));
  return (
    <div className="tiles">
      <Tile
        label="Nodes"
        figure={number(sum(pools.map((pool) => pool.nodes)))}
        note={`${count(pools.length, "pool")} in ${count(clusters.size, "cluster")}`}
      />
      <Tile
        label="Running jobs"
        figure={number(sum(pools.map((pool) => pool.runningJobs)))}
        note={`work waits in ${count(pools.filter((pool) => pool.queuedJobs).length, "pool")}`}
      />
      {resourcesOf(pools).map((name) => (
        <Tile
          key={name}
          label={`${labelOf(name)} allocated`}
          figure={percent(total(name, "allocated") / total(name, "capacity"))}
          note={`${amount(name, total(name, "allocated"))} of ${amount(name, total(name, "capacity"))}`}
        />
      ))}
    </div>
  );
}

function RealUse({ name, sums }: { name: string; sums?: PoolResource }): JSX.Element | null {
  const { used = 0, measured } = sums ?? {};
  return measured ? (
    <small>
      {amount(name, used)} in use, {percent(used / measured)} of what measured jobs ask for
    </small>
  ) : null;
}

const isMeasured = (pool: Pool): boolean =>
  Object.values(pool.resources ?? {}).some((sums) => sums.measured);

const PoolCard = ({ pool }: { pool: Pool }): JSX.Element => (
  <Card
    title={pool.name}
    aside={<Link to={href("nodes", { pool: pool.name })}>{count(pool.nodes, "node")}</Link>}
  >
    {!pool.nodes && <p className="quiet">No cluster has reported a node in this pool.</p>}
    {resourcesOf([pool]).map((name) => (
      <div key={name} className="resource">
        <Fill resource={name} {...pool.resources?.[name]} isLabelled />
        <RealUse name={name} sums={pool.resources?.[name]} />
      </div>
    ))}
    <footer>
      <Link to={href("jobs", { pool: pool.name, state: "leased,pending,running" })}>
        {number(pool.runningJobs)} running
      </Link>
      <Link to={href("queues", { pool: pool.name })}>{number(pool.queuedJobs)} waiting</Link>
    </footer>
  </Card>
);

export function Pools(): JSX.Element {
  return (
    <Page title="Pools" tools={<Legend keys={{ used: "In use", ...FILL_LEGEND }} />}>
      <Loaded live={useLive(listPools)}>
        {(pools) =>
          pools.length === 0 ? (
            <NoClusters />
          ) : (
            <>
              <Totals pools={pools} />
              <div className="cards">
                {pools.map((pool) => (
                  <PoolCard key={pool.name} pool={pool} />
                ))}
              </div>
              {!pools.some(isMeasured) && <small>No running job has reported its real use.</small>}
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
