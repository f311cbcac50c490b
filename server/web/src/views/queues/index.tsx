import "./queues.css";

import { useLive } from "../../live";
import { Legend } from "../../parts/charts";
import { Empty, Loaded, Page } from "../../parts/layout";
import { anyOf, Choice } from "../../parts/small";
import { navigate, useFields } from "../../router";
import { QueueEditor } from "./editor";
import { busyPoolsOf, PoolCharts, SHARE_LEGEND } from "./shares";
import { getStandings, type Standings } from "./standings";
import { queueHref } from "./tree";
import { TreeTable } from "./tree-table";

export { QueueDetails } from "./details";

function Overview({ standings }: { standings: Standings }): JSX.Element {
  const [fields, hrefOf] = useFields();
  return (
    <>
      <div className="heading">
        <Choice
          label="Pool"
          value={fields.pool}
          options={anyOf(busyPoolsOf(standings))}
          onChoose={(pool) => navigate(hrefOf({ pool, rank: undefined }))}
        />
        <Legend keys={SHARE_LEGEND} />
      </div>
      <PoolCharts tree={standings} />
      <TreeTable title="All queues" standings={standings} tops={standings.roots} />
    </>
  );
}

export function Queues(): JSX.Element {
  const live = useLive(getStandings);
  const tools = live.value && (
    <QueueEditor
      label="New queue"
      tree={live.value}
      onSaved={(name) => navigate(queueHref(name))}
    />
  );
  return (
    <Page title="Queues" tools={tools}>
      <Loaded live={live}>
        {(standings) =>
          standings.roots.length === 0 ? (
            <Empty title="There are no queues yet">
              Make one: <code>berth queue create NAME</code>
            </Empty>
          ) : (
            <Overview standings={standings} />
          )
        }
      </Loaded>
    </Page>
  );
}
