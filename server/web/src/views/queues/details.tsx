// One queue.

import { Fragment, type ReactNode } from "react";

import { type QueueDefinition, type QueueShare, setQueueCordon } from "../../api/queues";
import { useRights } from "../../api/rights";
import { dateAndTime, number, percent } from "../../format";
import { useLive } from "../../live";
import { Legend } from "../../parts/charts";
import { DialogButton } from "../../parts/dialog";
import { Card, Empty, Loaded, Page } from "../../parts/layout";
import { Facts } from "../../parts/small";
import { type Column, Table } from "../../parts/table";
import { describeAmounts, labelOf } from "../../resources";
import { href, Link, navigate, useFields } from "../../router";
import { QueueEditor } from "./editor";
import { JobsLink, QueueLink } from "./links";
import { BudgetMeter, CordonBadge, describeStated, LimitMeter, LoanMeter } from "./meters";
import { isBusy, SHARE_FIGURES, SHARE_LEGEND } from "./shares";
import { getStandings, type Standings } from "./standings";
import { ancestorsOf, type Branch, ownBudgets, queueHref } from "./tree";
import { TreeTable, weightOf } from "./tree-table";

/** What `of` gives for the queue, and then for each above it, since all hold for its jobs. */
function Inherited(props: {
  title: string;
  branch: Branch;
  of: (level: Branch) => ReactNode[];
}): JSX.Element {
  const { title, branch, of } = props;
  const levels = [branch, ...ancestorsOf(branch).reverse()].filter((it) => of(it).length > 0);
  return (
    <Card title={title}>
      {levels.length === 0 && <p className="quiet">None</p>}
      {levels.map((level) => (
        <div key={level.name} className="resource">
          {level !== branch && (
            <p className="quiet">
              For all of <QueueLink name={level.name} />
            </p>
          )}
          {of(level).map((each, index) => (
            <Fragment key={index}>{each}</Fragment>
          ))}
        </div>
      ))}
    </Card>
  );
}

function limitsOf({ queue }: Branch): ReactNode[] {
  const { resourceLimits = {}, resourceLimitsByPriorityClassName = {} } = queue.definition.queue;
  const texts = [
    ...(queue.definition.userLimits ?? []).map((limit) => `${describeStated(limit)} for each user`),
    ...Object.entries(resourceLimits).map(
      ([resource, part]) => `${percent(part)} of each pool's ${labelOf(resource)}`,
    ),
    ...Object.keys(resourceLimitsByPriorityClassName).map(
      (name) => `Parts of pools for jobs of class ${name}`,
    ),
  ];
  return [
    ...(queue.limits ?? []).map((limit) => <LimitMeter limit={limit} />),
    ...texts.map((text) => <p>{text}</p>),
  ];
}

const budgetsOf = (branch: Branch): ReactNode[] =>
  ownBudgets(branch).map((budget) => (
    <>
      <BudgetMeter budget={budget} />
      <small>Renews at {dateAndTime(budget.renewsAt)}</small>
    </>
  ));

const POOL_COLUMNS: Column<QueueShare>[] = [
  { title: "Pool", cell: ({ pool }) => <Link to={href("queues", { pool })}>{pool}</Link> },
  ...SHARE_FIGURES,
  { title: "Holds", cell: (share) => describeAmounts(share.allocated) },
  { title: "In line", kind: "number", cell: (share) => number(share.queuedJobs) },
];

const describePermissions = ({ queue }: QueueDefinition): ReactNode =>
  queue.permissions?.map(({ subjects = [], verbs = [] }, index) => (
    <p key={index}>
      {subjects.map(({ kind, name }) => (kind === "Group" ? `group ${name}` : name)).join(", ")}
      <span className="quiet">: {verbs.join(", ")}</span>
    </p>
  ));

function Summary({ branch }: { branch: Branch }): JSX.Element {
  const { definition } = branch.queue;
  const { labels, retryPolicies } = definition.queue;
  const path = ancestorsOf(branch).map(({ name }, index) => (
    <Fragment key={name}>
      {index > 0 && " › "}
      <QueueLink name={name} />
    </Fragment>
  ));
  return (
    <Card
      title="Summary"
      aside={<Link to={href("reports", { queue: branch.name })}>Hours used</Link>}
    >
      <Facts
        facts={[
          ["In", branch.parent && path],
          ["Running", <JobsLink branch={branch} of="runningJobs" />],
          ["Waiting", <JobsLink branch={branch} of="queuedJobs" />],
          ["Weight", weightOf(branch)],
          ["Users", definition.shareByUser && "take turns"],
          ["Default namespace", definition.defaultNamespace],
          ["Namespaces", definition.allowedNamespaces?.join(", ")],
          ["Priority classes", definition.allowedClasses?.join(", ")],
          ["Retry policies", retryPolicies?.join(", ")],
          [
            "Labels",
            labels &&
              Object.entries(labels)
                .map((it) => it.join("="))
                .sort()
                .join(", "),
          ],
          ["Permissions", describePermissions(definition)],
        ]}
      />
    </Card>
  );
}

function Details({ branch, standings }: { branch: Branch; standings: Standings }): JSX.Element {
  const { cordonedAbove, pools = [] } = branch.queue;
  const shares = pools.filter(isBusy);
  const loansOf = (level: Branch): ReactNode[] =>
    (standings.loans.get(level) ?? []).map((loan) => <LoanMeter loan={loan} />);
  return (
    <>
      {cordonedAbove && (
        <p className="notice warning">
          None of its jobs starts while <QueueLink name={cordonedAbove} /> is cordoned.
        </p>
      )}
      <div className="columns">
        <div>
          <div className="cards queue-cards">
            <Inherited title="Guarantees" branch={branch} of={loansOf} />
            <Inherited title="Limits" branch={branch} of={limitsOf} />
            <Inherited title="Budgets" branch={branch} of={budgetsOf} />
          </div>
          {shares.length > 0 && (
            <Card title="Shares" aside={<Legend keys={SHARE_LEGEND} />}>
              <Table
                label="Shares"
                columns={POOL_COLUMNS}
                rows={shares}
                keyOf={(it) => it.pool}
                isStacked
              />
            </Card>
          )}
        </div>
        <Summary branch={branch} />
      </div>
      {branch.children.length > 0 && (
        <TreeTable title="Queues below it" standings={standings} tops={branch.children} />
      )}
    </>
  );
}

/** Each has a dialog of its own, which another's change cannot turn into its opposite. */
function CordonButtons({ branch, onDone }: { branch: Branch; onDone: () => void }): JSX.Element {
  const isCordoned = branch.queue.definition.queue.cordoned ?? false;
  const mayCordon = useRights().has("cordon_queue");
  const whose = branch.queue.hasChildren ? "Jobs of all queues below it" : "Its jobs";
  const button = (verb: string, cordons: boolean, effect: string): JSX.Element => (
    <DialogButton
      label={verb}
      isOffered={mayCordon && cordons !== isCordoned}
      title={`${verb} queue ${branch.name}`}
      confirmation={`${verb} the queue`}
      send={() => setQueueCordon(branch.name, cordons).then(onDone)}
    >
      <p>
        {whose} {effect}
      </p>
    </DialogButton>
  );
  return (
    <>
      {button("Cordon", true, "will wait. Those that run go on.")}
      {button("Uncordon", false, "can start again.")}
    </>
  );
}

function QueuePage({ name }: { name: string }): JSX.Element {
  const live = useLive(getStandings);
  const branch = live.value?.byName.get(name);
  const hasJobs =
    !branch?.queue.hasChildren && (branch?.queue.runningJobs ?? branch?.queue.queuedJobs);
  const tools = live.value && branch && (
    <div className="buttons">
      <QueueEditor
        label="Edit"
        tree={live.value}
        definition={branch.queue.definition}
        onSaved={live.refresh}
      />
      <CordonButtons branch={branch} onDone={live.refresh} />
      {!hasJobs && (
        <QueueEditor
          label="New queue below it"
          tree={live.value}
          parent={name}
          onSaved={(created) => navigate(queueHref(created))}
        />
      )}
    </div>
  );
  const heading = (
    <>
      Queue {name} {branch && <CordonBadge queue={branch.queue} />}
    </>
  );
  return (
    <Page title={`Queue ${name}`} heading={heading} tools={tools}>
      <Loaded live={live}>
        {(standings) =>
          branch ? (
            <Details branch={branch} standings={standings} />
          ) : (
            <Empty title="There is no such queue">
              <Link to={href("queues")}>Go to the queues</Link>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

export function QueueDetails(): JSX.Element {
  const [{ name = "" }] = useFields();
  return <QueuePage key={name} name={name} />;
}
