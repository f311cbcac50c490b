// Nodes by the domains of one topology level, with what is free in each.

import type { NodeGroup, NodeSurvey } from "../../../api/fleet";
import { previewScope, type Scope } from "../../../api/maintenance";
import { useRights } from "../../../api/rights";
import { count, number } from "../../../format";
import { useLive } from "../../../live";
import { Card, Empty, Loaded, NoClusters } from "../../../parts/layout";
import { Choice } from "../../../parts/small";
import { CountedPager, skipIn } from "../../../parts/table";
import { href, Link, useFields } from "../../../router";
import { domainField } from "../links";
import { Operations } from "../maintenance/operations";
import { mayCordon } from "../maintenance/scopes";
import { figuresIn, Fill, resourcesIn } from "../room";
import { NodesPage, PlaceFilters, useChoose, useSurvey } from "./frame";
import { MapLegend, NodeMap } from "./map";

const scopeOf = (cluster: string, values: string[], levels: string[]): Scope => ({
  cluster,
  selector: values
    .map((value, depth) => (value ? `${levels[depth]}=${value}` : `!${levels[depth]}`))
    .join(","),
});

/** Levels in a row that have no label share one name, such as "no block or rack". */
function namesOf(values: string[], levels: string[]): string[] {
  const names: string[] = [];
  values.forEach((value, depth) => {
    const level = levels[depth]?.replace(/.*\//, "");
    if (value) names.push(value);
    else names.push(values[depth - 1] === "" ? `${names.pop()} or ${level}` : `no ${level}`);
  });
  return names;
}

interface DomainProps {
  group: NodeGroup;
  levels: string[];
  /** In all domains, with the nodes of cordoned clusters. */
  cordonedNodes?: number;
  refresh: () => void;
}

function DomainOperations(props: DomainProps & { scope: Scope; subject: string }): JSX.Element {
  const { group, cordonedNodes = 0, scope, subject, refresh } = props;
  const { nodes = 0, openNodes = 0 } = group;
  const mayHaveCordons = mayCordon(useRights(), scope) && cordonedNodes > 0 && openNodes < nodes;
  // A survey does not say why a domain's nodes are closed. This asks only when its counts change.
  const preview = useLive(
    async () => (mayHaveCordons ? previewScope(scope) : undefined),
    JSON.stringify([mayHaveCordons, nodes, openNodes, mayHaveCordons && cordonedNodes]),
    { once: true },
  );
  const finish = (): void => {
    refresh();
    preview.refresh();
  };
  return (
    <Operations
      scope={scope}
      subject={subject}
      mayClose
      mayOpen={Boolean(preview.value?.cordonedNodes)}
      onDone={finish}
    />
  );
}

function Domain(props: DomainProps): JSX.Element {
  const { group, levels } = props;
  const { nodes = 0, openNodes = 0, idleNodes, sickNodes } = group;
  const [{ pool }] = useFields();
  const [cluster = "", ...values] = group.path ?? [];
  const names = namesOf(values, levels);
  const path = [cluster, ...names].join(" / ");
  const listed = (words: string, state?: string): JSX.Element => (
    <Link to={href("nodes", { cluster, pool, domain: domainField(values), state })}>{words}</Link>
  );
  return (
    <Card title={path} heading={names.at(-1)} aside={[cluster, ...names.slice(0, -1)].join(" / ")}>
      <NodeMap group={group} />
      {resourcesIn([group]).map((resource) => (
        <Fill key={resource} resource={resource} {...figuresIn(group, resource)} isLabelled />
      ))}
      <footer className="links">
        {listed(count(nodes, "node"))}
        {listed(`${number(idleNodes)} idle`, "idle")}
        {openNodes < nodes && listed(`${number(nodes - openNodes)} closed`, "closed")}
        {sickNodes && listed(`${number(sickNodes)} sick`, "sick")}
      </footer>
      {/* A selector would also take in the domain's nodes of other pools, which are not shown. */}
      {!pool && (
        <DomainOperations {...props} scope={scopeOf(cluster, values, levels)} subject={path} />
      )}
    </Card>
  );
}

function Domains({ survey, refresh }: { survey: NodeSurvey; refresh: () => void }): JSX.Element {
  const { groups = [], levels, totalGroups = 0 } = survey;
  const [fields, hrefOf] = useFields();
  if (!survey.clusters) return <NoClusters />;
  if (!levels) {
    return (
      <Empty title="No topology is configured">
        List the node labels that name zones and racks in <code>scheduling.topologyLevels</code>.
      </Empty>
    );
  }
  if (totalGroups === 0) return <Empty title="No node matches" />;
  return (
    <>
      <div className="cards domains">
        {groups.map((group) => (
          <Domain
            key={JSON.stringify(group.path)}
            group={group}
            levels={levels}
            cordonedNodes={survey.nodesByState.cordoned}
            refresh={refresh}
          />
        ))}
      </div>
      <CountedPager skip={skipIn(fields.skip)} total={totalGroups} hrefOf={hrefOf} />
    </>
  );
}

export function Topology(): JSX.Element {
  const [{ level, order }] = useFields();
  const live = useSurvey({ level: level ?? "*", order });
  const choose = useChoose();
  return (
    <NodesPage title="Topology" tools={<MapLegend />}>
      <div className="filters">
        <PlaceFilters survey={live.latest} />
        {live.latest?.levels && (
          <Choice
            label="Level"
            value={level ?? live.latest.level}
            options={live.latest.levels.map((each) => [each, each])}
            onChoose={(level) => choose({ level })}
          />
        )}
        <Choice
          label="Order"
          value={order}
          options={[
            ["", "By name"],
            ["free", "Most free first"],
          ]}
          onChoose={(order) => choose({ order })}
        />
      </div>
      <Loaded live={live}>{(survey) => <Domains survey={survey} refresh={live.refresh} />}</Loaded>
    </NodesPage>
  );
}
