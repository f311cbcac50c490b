import { listClusters } from "../api/berth";
import type { Cluster, ClusterPool } from "../api/types";
import { count, millis, number, sum } from "../format";
import { useLive } from "../live";
import { Fill, FILL_LEGEND, Legend } from "../parts/charts";
import { Card, Empty, Loaded, NoClusters, Page } from "../parts/layout";
import { Ago, Badge } from "../parts/small";
import { type Column, Table } from "../parts/table";
import { labelOf, mainResources, parseQuantity } from "../resources";
import { href, Link } from "../router";

const fillColumn = (resource: string): Column<ClusterPool> => ({
  title: labelOf(resource),
  kind: "chart",
  cell: (pool) => (
    <Fill
      resource={resource}
      capacity={parseQuantity(pool.capacity?.[resource])}
      available={parseQuantity(pool.available?.[resource])}
      allocated={parseQuantity(pool.allocated?.[resource])}
    />
  ),
});

// An executor reports every few seconds, but the server waits much longer before it gives one up.
const LATE_MILLIS = 60_000;

function Health({ cluster: { silent, lastHeard = {} } }: { cluster: Cluster }): JSX.Element {
  if (silent) return <Badge kind="bad">silent</Badge>;
  if (Date.now() - millis(lastHeard) > LATE_MILLIS) return <Badge kind="warning">late</Badge>;
  return <Badge kind="good">reporting</Badge>;
}

function ClusterCard(props: { cluster: Cluster; resources: string[] }): JSX.Element {
  const { name, pools = [], cordoned, cordonReason, runs, lastHeard } = props.cluster;
  const columns: Column<ClusterPool>[] = [
    {
      title: "Pool",
      cell: (pool) => (
        <Link to={href("nodes", { cluster: name, pool: pool.name })}>{pool.name}</Link>
      ),
    },
    { title: "Nodes", kind: "number", cell: (pool) => number(pool.nodes) },
    ...props.resources.map(fillColumn),
  ];
  return (
    <Card
      title={name}
      heading={
        <>
          {name} <Health cluster={props.cluster} />{" "}
          {cordoned && <Badge kind="warning">cordoned</Badge>}
        </>
      }
      aside={
        <>
          <Link to={href("nodes", { cluster: name })}>
            {count(sum(pools.map((pool) => pool.nodes)), "node")}
          </Link>{" "}
          · {count(runs, "run")} · heard <Ago time={lastHeard} />
        </>
      }
    >
      {cordonReason && <p className="notice warning">Cordoned: {cordonReason}</p>}
      {pools.length === 0 ? (
        <Empty title="Its executor reports no nodes" />
      ) : (
        <Table label={`Pools of ${name}`} columns={columns} rows={pools} keyOf={(p) => p.name} />
      )}
    </Card>
  );
}

export function Clusters(): JSX.Element {
  const live = useLive(listClusters);
  const pools = live.value?.flatMap((cluster) => cluster.pools ?? []) ?? [];
  const resources = mainResources(pools.flatMap((pool) => Object.keys(pool.capacity ?? {})));
  return (
    <Page title="Clusters" tools={<Legend keys={FILL_LEGEND} />}>
      <Loaded live={live}>
        {(clusters) =>
          clusters.length === 0 ? (
            <NoClusters />
          ) : (
            clusters.map((cluster) => (
              <ClusterCard key={cluster.name} cluster={cluster} resources={resources} />
            ))
          )
        }
      </Loaded>
    </Page>
  );
}
