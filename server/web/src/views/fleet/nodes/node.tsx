// One node.

import { describeNode, type NodeDescription, type NodeRun } from "../../../api/fleet";
import { number } from "../../../format";
import { useLive } from "../../../live";
import { Legend } from "../../../parts/charts";
import { Card, Loaded, Page } from "../../../parts/layout";
import { Ago, Badge, Facts, Name } from "../../../parts/small";
import { type Column, Table } from "../../../parts/table";
import { describeAmounts } from "../../../resources";
import { href, Link } from "../../../router";
import { domainField, JobLink } from "../links";
import { Operations } from "../maintenance/operations";
import { figuresIn, Fill, FILL_LEGEND, resourcesIn, roomOf } from "../room";
import { when } from "../times";
import { Gpus, RunName } from "./gpus";
import { mayReopen, TroubleBadge, troublesOf } from "./status";

const RUN_COLUMNS: Column<NodeRun>[] = [
  {
    title: "Job",
    cell: (run) => (
      <>
        <RunName run={run} />{" "}
        {run.phase === "claimed" && <Badge kind="pending">about to start</Badge>}
      </>
    ),
  },
  { title: "Queue", cell: (run) => <Name>{run.queue}</Name> },
  { title: "Job set", cell: (run) => <Name>{run.jobSet}</Name> },
  { title: "Holds", cell: (run) => describeAmounts(run.held) },
  { title: "Placed", cell: (run) => <Ago time={run.leased} /> },
  {
    title: "Time limit",
    cell: (run) => (run.limit ? when(run.limit) : run.phase === "live" && "none"),
  },
];

function Runs({ node, runs = [] }: NodeDescription): JSX.Element {
  const { cluster, name, runs: total = 0 } = node;
  return (
    <Card title="Runs" aside={<Link to={href("jobs", { cluster, node: name })}>All its jobs</Link>}>
      {runs.length === 0 ? (
        <p className="quiet">Nothing of Berth's runs here.</p>
      ) : (
        <Table
          label="Runs"
          columns={RUN_COLUMNS}
          rows={runs}
          keyOf={(run) => run.jobId ?? `${runs.indexOf(run)}`}
          isStacked
        />
      )}
      {total > runs.length && <small>These are the oldest of {number(total)}.</small>}
    </Card>
  );
}

function Summary({
  node,
  levels = [],
  taints,
  reservedFor,
  cordonedBy,
}: NodeDescription): JSX.Element {
  const { cluster, pool, topology = [] } = node;
  const domains = levels.map((level, depth): [string, JSX.Element | undefined] => [
    level,
    topology[depth] ? (
      <Link to={href("nodes", { cluster, domain: domainField(topology.slice(0, depth + 1)) })}>
        {topology[depth]}
      </Link>
    ) : undefined,
  ]);
  return (
    <Card title="Summary">
      <Facts
        facts={[
          ["Cluster", <Link to={href("nodes", { cluster })}>{cluster}</Link>],
          ["Pool", <Link to={href("nodes", { pool })}>{pool}</Link>],
          ...domains,
          ["Other pods hold", describeAmounts(node.foreign) || undefined],
          ["Reserved for", reservedFor && <JobLink id={reservedFor} />],
          ["Cordoned by", cordonedBy],
          ["Taints", taints?.join(", ")],
        ]}
      />
    </Card>
  );
}

function Details(description: NodeDescription): JSX.Element {
  const { node, labels = {} } = description;
  const room = roomOf(node);
  return (
    <>
      {troublesOf(node).map((trouble) => (
        <p key={trouble.badge} className={`notice ${trouble.kind ?? "warning"}`}>
          <strong>{trouble.badge}</strong>
          {trouble.detail && `: ${trouble.detail.replace(/\.$/, "")}`}. {trouble.meaning}
        </p>
      ))}
      <div className="columns">
        <div>
          <Card title="Room" aside={<Legend keys={FILL_LEGEND} />}>
            {resourcesIn([room]).map((resource) => (
              <Fill key={resource} resource={resource} {...figuresIn(room, resource)} isLabelled />
            ))}
          </Card>
          <Gpus {...description} />
          <Runs {...description} />
        </div>
        <div>
          <Summary {...description} />
          <Card title="Labels">
            <Facts facts={Object.entries(labels).sort()} />
          </Card>
        </div>
      </div>
    </>
  );
}

export function NodePage({ cluster, name }: { cluster: string; name: string }): JSX.Element {
  const live = useLive(() => describeNode(cluster, name));
  const node = live.value?.node;
  return (
    <Page
      title={name}
      heading={
        <>
          {name} {node && !node.closedBy && <Badge kind="good">takes work</Badge>}
          {node && troublesOf(node).map((each) => <TroubleBadge key={each.badge} {...each} />)}
        </>
      }
      tools={
        node && (
          <Operations
            scope={{ places: [{ cluster, node: name }] }}
            subject={`node ${name}`}
            mayClose={!node.cordoned}
            mayOpen={mayReopen(node)}
            onDone={live.refresh}
          />
        )
      }
    >
      <Loaded live={live}>{(description) => <Details {...description} />}</Loaded>
    </Page>
  );
}
