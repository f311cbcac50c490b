import { type Cluster, type ClusterPool, listClusters } from "../../api/fleet";
import { count, millis, number, sum } from "../../format";
import { serverNow, useLive } from "../../live";
import { Legend } from "../../parts/charts";
import { Card, Empty, Loaded, NoClusters, Page } from "../../parts/layout";
import { Ago, Badge, Name } from "../../parts/small";
import { type Column, Table } from "../../parts/table";
import { href, Link } from "../../router";
import { Operations } from "./maintenance/operations";
import { FILL_LEGEND, fillColumns, resourcesIn } from "./room";

// An executor reports every few seconds, but the server waits much longer before it gives one up.
const LATE_MILLIS = 60_000;

type HeardCluster = Cluster & { isLate: boolean };

/** Judged as the answer comes. One that grows old, as while the server is away, makes none late. */
const listHeardClusters = async (): Promise<HeardCluster[]> =>
  (await listClusters()).map((cluster) => ({
    ...cluster,
    isLate: serverNow() - millis(cluster.lastHeard ?? {}) > LATE_MILLIS,
  }));

function Health({ cluster }: { cluster: HeardCluster }): JSX.Element {
  const { silent, disconnected, isLate } = cluster;
  if (silent) return <Badge kind="bad">silent</Badge>;
  if (disconnected) return <Badge kind="bad">disconnected</Badge>;
  if (isLate) return <Badge kind="warning">late</Badge>;
  return <Badge kind="good">reporting</Badge>;
}

interface ClusterCardProps {
  cluster: HeardCluster;
  resources: string[];
  refresh: () => void;
}

function ClusterCard({ cluster, resources, refresh }: ClusterCardProps): JSX.Element {
  const { name, pools = [], cordoned, cordonReason, runs, lastHeard } = cluster;
  const columns: Column<ClusterPool>[] = [
    {
      title: "Pool",
      cell: (pool) => (
        <>
          <Link to={href("nodes", { cluster: name, pool: pool.name })}>
            <Name>{pool.name}</Name>
          </Link>{" "}
          {pool.getsNoWork && <Badge kind="warning">gets no work</Badge>}
        </>
      ),
    },
    { title: "Nodes", kind: "number", cell: (pool) => number(pool.nodes) },
    {
      title: "Closed",
      kind: "number",
      cell: ({ nodes = 0, openNodes = 0 }) => number(nodes - openNodes),
    },
    ...fillColumns(resources, (pool: ClusterPool) => pool),
  ];
  return (
    <Card
      title={name}
      heading={
        <>
          {name} <Health cluster={cluster} /> {cordoned && <Badge kind="warning">cordoned</Badge>}
        </>
      }
      aside={
        <span className="links">
          <Link to={href("nodes", { cluster: name })}>
            {count(sum(pools.map((pool) => pool.nodes)), "node")}
          </Link>
          <span>{count(runs, "run")}</span>
          <span>
            heard <Ago time={lastHeard} />
          </span>
        </span>
      }
    >
      {cordonReason && <p className="notice warning">Cordoned: {cordonReason}</p>}
      {pools.length === 0 ? (
        <Empty title="Its executor reports no nodes" />
      ) : (
        <Table
          label={`Pools of ${name}`}
          columns={columns}
          rows={pools}
          keyOf={(p) => p.name}
          isStacked
        />
      )}
      <Operations
        scope={{ places: [{ cluster: name }] }}
        subject={`cluster ${name}`}
        mayClose={!cordoned}
        mayOpen={cordoned}
        onDone={refresh}
      />
    </Card>
  );
}

export function Clusters(): JSX.Element {
  const live = useLive(listHeardClusters);
  const resources = resourcesIn(live.value?.flatMap((cluster) => cluster.pools ?? []) ?? []);
  return (
    <Page title="Clusters" tools={<Legend keys={FILL_LEGEND} />}>
      <Loaded live={live}>
        {(clusters) =>
          clusters.length === 0 ? (
            <NoClusters />
          ) : (
            clusters.map((cluster) => (
              <ClusterCard
                key={cluster.name}
                cluster={cluster}
                resources={resources}
                refresh={live.refresh}
              />
            ))
          )
        }
      </Loaded>
    </Page>
  );
}
