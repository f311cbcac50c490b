import { useState } from "react";

import type { ClusterNode, NodeSurvey } from "../../../api/fleet";
import { useRights } from "../../../api/rights";
import { count, number } from "../../../format";
import { Legend } from "../../../parts/charts";
import { Card, Empty, Loaded, NoClusters } from "../../../parts/layout";
import { Chip, Name } from "../../../parts/small";
import { type Column, CountedPager, skipIn, Table } from "../../../parts/table";
import { describeAmounts } from "../../../resources";
import { Link, nodeHref, useFields } from "../../../router";
import { Operations } from "../maintenance/operations";
import { FILL_LEGEND, fillColumns, resourcesIn, roomOf } from "../room";
import { useSettled } from "../settled";
import { NodesPage, PlaceFilters, useChoose, useSurvey } from "./frame";
import { MapLegend, NodeMap } from "./map";
import { mayReopen, TroubleBadge, troublesOf } from "./status";

const keyOf = (node: ClusterNode): string => `${node.cluster}/${node.name}`;

// Each with its tone.
const STATES = {
  all: "all",
  open: "good",
  idle: "good",
  closed: "warning",
  cordoned: "warning",
  maintenance: "warning",
  unschedulable: "warning",
  sick: "bad",
  silent: "bad",
};

function StateChips({ counts }: { counts?: Record<string, number> }): JSX.Element {
  const [{ state: chosen = "all" }] = useFields();
  const choose = useChoose();
  return (
    <div className="chips" role="group" aria-label="States">
      {Object.entries(STATES).map(([state, tone]) => (
        <Chip
          key={state}
          label={state}
          kind={tone}
          count={counts && (counts[state] ?? 0)}
          isOn={state === chosen}
          onPress={() => choose({ state: state === "all" || state === chosen ? undefined : state })}
        />
      ))}
    </div>
  );
}

const NodeName = ({ node }: { node: ClusterNode }): JSX.Element => (
  <div>
    <Link to={nodeHref(node.cluster, node.name)}>
      <Name>{node.name}</Name>
    </Link>
    {troublesOf(node).map((trouble) => (
      <div key={trouble.badge} className="trouble" title={trouble.meaning}>
        {" "}
        <TroubleBadge {...trouble} /> <small>{trouble.detail}</small>
      </div>
    ))}
  </div>
);

const COLUMNS: Column<ClusterNode>[] = [
  { title: "Cluster", cell: (node) => <Name>{node.cluster}</Name> },
  { title: "Pool", cell: (node) => <Name>{node.pool}</Name> },
  { title: "Runs", kind: "number", cell: (node) => number(node.runs) },
];

function NodeList({ survey, refresh }: { survey: NodeSurvey; refresh: () => void }): JSX.Element {
  const { nodes = [], total } = survey;
  const [fields, hrefOf] = useFields();
  const mayAct = useRights().has("cordon_nodes");
  const [keys, setKeys] = useState<string[]>([]);
  // Only those that are shown, so that nothing unseen is acted on.
  const chosen = nodes.filter((node) => keys.includes(keyOf(node)));
  const toggle = (key: string): void =>
    setKeys(keys.includes(key) ? keys.filter((each) => each !== key) : [...keys, key]);
  const named: Column<ClusterNode> = {
    title: "Node",
    cell: (node) => (
      <div className="node-cell">
        {mayAct && (
          <input
            type="checkbox"
            aria-label={`Select ${keyOf(node)}`}
            checked={chosen.includes(node)}
            onChange={() => toggle(keyOf(node))}
          />
        )}
        <NodeName node={node} />
      </div>
    ),
  };
  const [first] = chosen;
  return (
    <div className="card node-list">
      <div className="heading">
        {mayAct && (
          <label>
            <input
              type="checkbox"
              checked={chosen.length > 0 && chosen.length === nodes.length}
              onChange={({ target }) => setKeys(target.checked ? nodes.map(keyOf) : [])}
            />
            {first ? `${number(chosen.length)} selected` : "Select this page"}
          </label>
        )}
        {first ? (
          <Operations
            scope={{ places: chosen.map(({ cluster, name }) => ({ cluster, node: name })) }}
            subject={chosen.length === 1 ? `node ${first.name}` : count(chosen.length, "node")}
            mayClose={chosen.some((node) => !node.cordoned)}
            mayOpen={chosen.some(mayReopen)}
            onDone={refresh}
          />
        ) : (
          <Legend keys={FILL_LEGEND} />
        )}
      </div>
      <Table
        label="Nodes"
        columns={[named, ...COLUMNS, ...fillColumns(resourcesIn(nodes.map(roomOf)), roomOf)]}
        rows={nodes}
        keyOf={keyOf}
        isStacked
      />
      <CountedPager skip={skipIn(fields.skip)} total={total.nodes ?? 0} hrefOf={hrefOf} />
    </div>
  );
}

const PoolMaps = ({ survey }: { survey: NodeSurvey }): JSX.Element => (
  <Card title="Fill of the scarcest resource" aside={<MapLegend />}>
    {survey.groups?.map((group) => (
      <div key={group.path?.[0]} className="node-map">
        <span>
          {group.path?.[0]} <small>{number(group.nodes)}</small>
        </span>
        <NodeMap group={group} />
      </div>
    ))}
    <small>
      Free on the {count(survey.total.nodes, "node")} here:{" "}
      {describeAmounts(survey.total.free) || "nothing"}
    </small>
  </Card>
);

export function Nodes(): JSX.Element {
  const [{ name = "", state, domain }] = useFields();
  const live = useSurvey({ search: useSettled(name), state, domain });
  const choose = useChoose();
  return (
    <NodesPage title="Nodes">
      <div className="filters">
        <PlaceFilters survey={live.latest} />
        <label className="node-search">
          <span>Name contains</span>
          <input
            value={name}
            placeholder="NAME or CLUSTER/NAME"
            onChange={({ target }) => choose({ name: target.value }, { replace: true })}
          />
        </label>
        {domain && (
          <button
            className="domain-filter"
            aria-label={`Stop keeping to ${domain}`}
            onClick={() => choose({ domain: undefined })}
          >
            In {domain} ×
          </button>
        )}
      </div>
      <StateChips counts={live.value?.nodesByState} />
      <Loaded live={live}>
        {(survey) =>
          !survey.clusters ? (
            <NoClusters />
          ) : !survey.total.nodes ? (
            <Empty title="No node matches" />
          ) : (
            <>
              <PoolMaps survey={survey} />
              <NodeList survey={survey} refresh={live.refresh} />
            </>
          )
        }
      </Loaded>
    </NodesPage>
  );
}
