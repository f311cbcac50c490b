import { listPools, type Pool, type PoolResource } from "../../api/fleet";
import { count, number, percent, sum } from "../../format";
import { useLive } from "../../live";
import { Legend } from "../../parts/charts";
import { Card, Loaded, NoClusters, Page } from "../../parts/layout";
import { Name } from "../../parts/small";
import { amount, GPU, labelOf, mainResources } from "../../resources";
import { href, Link } from "../../router";
import { PLACED_FIELD } from "../../states";
import { Fill, FILL_LEGEND, NO_WORK } from "./room";

const resourcesOf = (pools: Pool[]): string[] =>
  mainResources(pools.flatMap((pool) => Object.keys(pool.resources ?? {})));

const Tile = (props: { label: string; figure: string; note: string }): JSX.Element => (
  <div className="card tile" role="group" aria-label={props.label}>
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
          label={`${labelOf(name)} free`}
          figure={amount(name, total(name, "free"))}
          note={`of ${amount(name, total(name, "capacity"))} · ${percent(total(name, "allocated") / total(name, "capacity"))} allocated`}
        />
      ))}
    </div>
  );
}

/** What a job that asks for the free amount should know. */
function GpuCaveats({ pool }: { pool: Pool }): JSX.Element | null {
  const { free = 0 } = pool.resources?.[GPU] ?? {};
  const { freeWholeGpus = 0, unusableGpus = 0 } = pool;
  const inParts = free - freeWholeGpus;
  const caveats = [
    inParts > 1e-6 && `${amount(GPU, inParts)} in parts of shared GPUs`,
    unusableGpus > 0 && `${amount(GPU, unusableGpus)} of no use to recent jobs`,
  ].filter(Boolean);
  return caveats.length === 0 ? null : <small>Of the free: {caveats.join(", ")}</small>;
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

function PoolCard({ pool }: { pool: Pool }): JSX.Element {
  const { name, nodes = 0, openNodes = 0 } = pool;
  return (
    <Card
      title={name}
      heading={<Name>{name}</Name>}
      aside={
        <span className="links">
          <Link to={href("nodes", { pool: name })}>{count(nodes, "node")}</Link>
          {openNodes < nodes && (
            <Link to={href("nodes", { pool: name, state: "closed" })}>
              {number(nodes - openNodes)} closed
            </Link>
          )}
        </span>
      }
    >
      {nodes === 0 && <p className="quiet">No cluster has reported a node in this pool.</p>}
      {pool.getsNoWork && <p className="notice warning">{NO_WORK}</p>}
      {resourcesOf([pool]).map((resource) => (
        <div key={resource} className="resource">
          <Fill resource={resource} {...pool.resources?.[resource]} isLabelled />
          {resource === GPU && <GpuCaveats pool={pool} />}
          <RealUse name={resource} sums={pool.resources?.[resource]} />
        </div>
      ))}
      <footer>
        <Link to={href("jobs", { pool: name, state: PLACED_FIELD })}>
          {number(pool.runningJobs)} running
        </Link>
        <Link to={href("queues", { pool: name })}>{number(pool.queuedJobs)} in line</Link>
        <Link to={href("timeline", { pool: name })}>Timeline</Link>
      </footer>
    </Card>
  );
}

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
              <div className="cards pools">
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
