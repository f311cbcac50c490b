import { listClusters, listNodes } from "../api/berth";
import type { ClusterNode } from "../api/types";
import { count, number, percent } from "../format";
import { useLive } from "../live";
import { Fill, Legend } from "../parts/charts";
import { Card, Empty, Loaded, NoClusters, Page } from "../parts/layout";
import { anyOf, Badge, Choice } from "../parts/small";
import { type Column, CountedPager, PAGE_SIZE, skipIn, Table } from "../parts/table";
import { labelOf, mainResources, parseQuantity } from "../resources";
import { type Fields, href, Link, navigate, useFields } from "../router";

const keyOf = (node: ClusterNode): string => `${node.cluster}/${node.name}`;
const isInWindow = (node: ClusterNode): boolean =>
  Date.parse(node.windowStarts ?? "") <= Date.now();
const isClosed = (node: ClusterNode): boolean =>
  [node.cordoned, node.unschedulable, node.clusterSilent, node.clusterCordoned].some(Boolean) ||
  isInWindow(node) ||
  node.sickness?.treatment === "set_aside";

/** The fraction that is taken of the node's scarcest resource. */
function fillOf({ allocatable = {}, allocated = {}, foreign = {} }: ClusterNode): number {
  const taken = (name: string): number =>
    (parseQuantity(allocated[name]) + parseQuantity(foreign[name])) /
    parseQuantity(allocatable[name]);
  return Math.max(0, ...Object.keys(allocatable).map(taken));
}

const SHADES = {
  "fill-0": "Empty",
  "fill-1": "Under half",
  "fill-2": "Half or more",
  "fill-3": "95% or more",
  closed: "Cordoned or not ready",
};

function shadeOf(node: ClusterNode, fill: number): keyof typeof SHADES {
  if (isClosed(node)) return "closed";
  return fill === 0 ? "fill-0" : fill < 0.5 ? "fill-1" : fill < 0.95 ? "fill-2" : "fill-3";
}

/** A square for each node. The table below it has the same for the keyboard. */
function NodeMap({ nodes }: { nodes: ClusterNode[] }): JSX.Element {
  const [, hrefOf] = useFields();
  const pools = [...new Set(nodes.map((node) => node.pool))].sort();
  const square = (node: ClusterNode): JSX.Element => {
    const fill = fillOf(node);
    return (
      <span
        key={keyOf(node)}
        className={shadeOf(node, fill)}
        title={`${keyOf(node)}: ${percent(fill)} full, ${count(node.runs, "run")}`}
        onClick={() => navigate(hrefOf({ name: node.name, skip: undefined }))}
      />
    );
  };
  return (
    <Card title="Fill of the scarcest resource" aside={<Legend keys={SHADES} />}>
      {pools.map((pool) => {
        const members = nodes.filter((node) => node.pool === pool);
        return (
          <div key={pool} className="node-map">
            <span>
              {pool} <small>{number(members.length)}</small>
            </span>
            <div aria-hidden>{members.map(square)}</div>
          </div>
        );
      })}
    </Card>
  );
}

const fillColumn = (resource: string): Column<ClusterNode> => ({
  title: labelOf(resource),
  kind: "chart",
  cell: (node) => {
    const capacity = parseQuantity(node.allocatable?.[resource]);
    return (
      <Fill
        resource={resource}
        capacity={capacity}
        available={isClosed(node) ? 0 : capacity - parseQuantity(node.foreign?.[resource])}
        allocated={parseQuantity(node.allocated?.[resource])}
      />
    );
  },
});

const COLUMNS: Column<ClusterNode>[] = [
  {
    title: "Node",
    cell: (node) => (
      <>
        <Link to={href("jobs", { cluster: node.cluster, node: node.name })}>{node.name}</Link>{" "}
        {node.cordoned && <Badge kind="warning">cordoned</Badge>}{" "}
        {node.cordonReason && <span className="quiet">{node.cordonReason}</span>}{" "}
        {node.window && (
          <Badge kind="warning">
            {isInWindow(node) ? "in maintenance" : "maintenance planned"}: {node.window}
          </Badge>
        )}{" "}
        {node.clusterSilent && <Badge kind="warning">cluster silent</Badge>}{" "}
        {node.clusterCordoned && <Badge kind="warning">cluster cordoned</Badge>}{" "}
        {node.unschedulable && <Badge kind="warning">unschedulable</Badge>}{" "}
        {node.sickness && (
          <>
            <Badge kind="warning">{node.sickness.treatment.replaceAll("_", " ")}</Badge>{" "}
            <span className="quiet">{node.sickness.reason}</span>
          </>
        )}
      </>
    ),
  },
  { title: "Cluster", cell: (node) => node.cluster },
  { title: "Pool", cell: (node) => node.pool },
  { title: "Runs", kind: "number", cell: (node) => number(node.runs) },
];

function NodeList({ nodes }: { nodes: ClusterNode[] }): JSX.Element {
  const [fields, hrefOf] = useFields();
  const skip = skipIn(fields.skip);
  const shown = nodes.slice(skip, skip + PAGE_SIZE);
  const resources = mainResources(shown.flatMap((node) => Object.keys(node.allocatable ?? {})));
  if (nodes.length === 0) return <Empty title="No node matches" />;
  return (
    <>
      <NodeMap nodes={nodes} />
      <div className="card">
        <Table
          label="Nodes"
          columns={[...COLUMNS, ...resources.map(fillColumn)]}
          rows={shown}
          keyOf={keyOf}
        />
        <CountedPager skip={skip} total={nodes.length} hrefOf={hrefOf} />
      </div>
    </>
  );
}

export function Nodes(): JSX.Element {
  const [{ cluster = "", pool = "", name = "", from = "" }, hrefOf] = useFields();
  const live = useLive(() => listNodes(cluster, pool, from), JSON.stringify([cluster, pool, from]));
  const clusters = useLive(listClusters).value;
  const pools = (clusters ?? []).flatMap((each) => each.pools ?? []);
  const choose = (changes: Fields): void =>
    navigate(hrefOf({ ...changes, skip: undefined, from: undefined }));
  return (
    <Page title="Nodes">
      <div className="filters">
        <Choice
          label="Cluster"
          value={cluster}
          options={anyOf((clusters ?? []).map((each) => each.name))}
          onChoose={(cluster) => choose({ cluster })}
        />
        <Choice
          label="Pool"
          value={pool}
          options={anyOf(pools.map((each) => each.name).sort())}
          onChoose={(pool) => choose({ pool })}
        />
        <label>
          <span>Name contains</span>
          <input
            value={name}
            onChange={({ target }) =>
              navigate(hrefOf({ name: target.value, skip: undefined }), { replace: true })
            }
          />
        </label>
      </div>
      <Loaded live={live}>
        {({ nodes = [], nextPageToken }) => (
          <>
            {nextPageToken && (
              <p className="notice">
                This covers {count(nodes.length, "node")}. Choose a cluster or a pool, or{" "}
                <Link to={hrefOf({ from: nextPageToken, skip: undefined })}>see the next ones</Link>
                .
              </p>
            )}
            {clusters?.length === 0 ? (
              <NoClusters />
            ) : (
              <NodeList nodes={nodes.filter((node) => node.name.includes(name))} />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
