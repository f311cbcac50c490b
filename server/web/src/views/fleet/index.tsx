// The views of pools, clusters and nodes.

import "./fleet.css";

import { Maintenance } from "./maintenance";
import { NodePage } from "./nodes/node";
import { Topology } from "./nodes/topology";

export { Clusters } from "./clusters";
export { Nodes } from "./nodes";
export { Pools } from "./pools";
export { PoolTimeline } from "./timeline";

/** The view at a path below /ui/nodes, if there is one. */
export function viewBelowNodes(path: string): JSX.Element | undefined {
  if (path === "/ui/nodes/topology") return <Topology />;
  if (path === "/ui/nodes/maintenance") return <Maintenance />;
  const [, cluster, name] = /^\/ui\/nodes\/([^/]+)\/([^/]+)$/.exec(path) ?? [];
  if (!cluster || !name) return undefined;
  try {
    return <NodePage cluster={decodeURIComponent(cluster)} name={decodeURIComponent(name)} />;
  } catch {
    return undefined;
  }
}
