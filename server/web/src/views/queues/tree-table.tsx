// The tree as a table whose parents open and close.

import { number } from "../../format";
import { Legend } from "../../parts/charts";
import { Card, Empty } from "../../parts/layout";
import { Choice } from "../../parts/small";
import { type Column, CountedPager, PAGE_SIZE, skipIn, Table } from "../../parts/table";
import { type Fields, navigate, useFields } from "../../router";
import { JobsLink, QueueLink } from "./links";
import { BudgetMeter, CordonBadge, LimitMeter, LOAN_LEGEND, LoanMeter } from "./meters";
import type { Standings } from "./standings";
import { ancestorsOf, type Branch, flatten, ownBudgets, withAllBelow } from "./tree";

const KINDS: [string, string, (branch: Branch) => unknown][] = [
  ["", "All", () => true],
  ["busy", "With jobs", ({ queue }) => queue.runningJobs ?? queue.queuedJobs],
  ["guaranteed", "With guarantees", ({ queue }) => queue.guarantees],
  ["limited", "With limits", ({ queue }) => queue.limits],
  ["budgeted", "With budgets", (branch) => ownBudgets(branch).length],
];

/** The branches that the URL's filters leave, with those above them. */
function findListed(all: Branch[], fields: Fields): Set<Branch> {
  const text = (fields.find ?? "").trim().toLowerCase();
  const isOfKind = KINDS.find(([kind]) => kind === fields.show)?.[2] ?? (() => true);
  const found = all.filter((each) => each.name.toLowerCase().includes(text) && isOfKind(each));
  return new Set(found.flatMap((branch) => [...ancestorsOf(branch), branch]));
}

interface Folding {
  isOpen: (branch: Branch) => boolean;
  toggle: (branch: Branch) => void;
}

/** `tree` says whether parents are open, and `toggled` names the exceptions. */
function useFolding(opensByDefault: boolean): Folding {
  const [fields, hrefOf] = useFields();
  const areOpen = fields.tree ? fields.tree === "open" : opensByDefault;
  const toggled = fields.toggled?.split(",") ?? [];
  const toggle = ({ name }: Branch): void => {
    const code = encodeURIComponent(name);
    const next = toggled.includes(code) ? toggled.filter((it) => it !== code) : [...toggled, code];
    const changes = { tree: areOpen ? "open" : "closed", toggled: next.join(",") };
    navigate(hrefOf(changes), { replace: true });
  };
  return { isOpen: ({ name }) => areOpen !== toggled.includes(encodeURIComponent(name)), toggle };
}

function NameCell(props: { branch: Branch; depth: number; folding: Folding }): JSX.Element {
  const { branch, depth, folding } = props;
  return (
    <div className="branch" style={{ paddingLeft: depth * 18 }}>
      {branch.children.length > 0 && (
        <button
          aria-label={`Queues in ${branch.name}`}
          aria-expanded={folding.isOpen(branch)}
          onClick={() => folding.toggle(branch)}
        />
      )}
      <span>
        <QueueLink name={branch.name} />{" "}
        {branch.children.length > 0 && !folding.isOpen(branch) && (
          <small>{number(withAllBelow(branch.children).length)} below </small>
        )}
        <CordonBadge queue={branch.queue} />
      </span>
    </div>
  );
}

export const weightOf = ({ queue }: Branch): string =>
  number(1 / Number(queue.definition.queue.priorityFactor ?? 1));

const figureColumns = ({ loans }: Standings): Column<Branch>[] => [
  {
    title: "Guarantee",
    kind: "chart",
    cell: (branch) => loans.get(branch)?.map((loan, at) => <LoanMeter key={at} loan={loan} />),
  },
  {
    title: "Limits",
    kind: "chart",
    cell: ({ queue }) => queue.limits?.map((limit, at) => <LimitMeter key={at} limit={limit} />),
  },
  {
    title: "Budgets",
    kind: "chart",
    cell: (branch) => ownBudgets(branch).map((it, at) => <BudgetMeter key={at} budget={it} />),
  },
  { title: "Weight", kind: "number", cell: weightOf },
  { title: "Running", kind: "number", cell: (it) => <JobsLink branch={it} of="runningJobs" /> },
  { title: "Waiting", kind: "number", cell: (it) => <JobsLink branch={it} of="queuedJobs" /> },
];

function TreeFilters({ hasParents }: { hasParents: boolean }): JSX.Element {
  const [fields, hrefOf] = useFields();
  const start = (changes: Fields): void => {
    const afresh = { tree: undefined, toggled: undefined, skip: undefined };
    navigate(hrefOf({ ...afresh, ...changes }), { replace: true });
  };
  return (
    <div className="filters">
      <label>
        <span>Name contains</span>
        <input
          value={fields.find ?? ""}
          spellCheck={false}
          onChange={(event) => start({ find: event.target.value })}
        />
      </label>
      <Choice
        label="Show"
        value={fields.show}
        options={KINDS.map(([kind, label]) => [kind, label])}
        onChoose={(show) => start({ show })}
      />
      {hasParents && (
        <>
          <button onClick={() => start({ tree: "open" })}>Open all</button>
          <button onClick={() => start({ tree: "closed" })}>Close all</button>
        </>
      )}
    </div>
  );
}

interface TreeTableProps {
  title: string;
  standings: Standings;
  /** Siblings, which are shown with all below them. */
  tops: Branch[];
}

export function TreeTable({ title, standings, tops }: TreeTableProps): JSX.Element {
  const [fields, hrefOf] = useFields();
  const all = withAllBelow(tops);
  const listed = findListed(all, fields);
  const folding = useFolding(all.length <= PAGE_SIZE || Boolean(fields.find ?? fields.show));
  const rows = flatten(tops, folding.isOpen).filter((branch) => listed.has(branch));
  // Closing a parent can leave fewer pages.
  const lastPage = Math.max(Math.ceil(rows.length / PAGE_SIZE) - 1, 0) * PAGE_SIZE;
  const skip = Math.min(skipIn(fields.skip), lastPage);
  const page = rows.slice(skip, skip + PAGE_SIZE);

  const above = (branch: Branch): Branch[] =>
    ancestorsOf(branch).slice(ancestorsOf(tops[0] ?? branch).length);
  const nameColumn: Column<Branch> = {
    title: "Queue",
    cell: (branch) => <NameCell branch={branch} depth={above(branch).length} folding={folding} />,
  };
  const hasLoans = standings.loans.size > 0;
  return (
    <Card title={title} aside={hasLoans && <Legend keys={LOAN_LEGEND} />}>
      <TreeFilters hasParents={all.length > tops.length} />
      {page[0] ? (
        <Table
          label="Queues"
          columns={[nameColumn, ...figureColumns(standings)]}
          rows={[...above(page[0]), ...page]}
          keyOf={(branch) => branch.name}
          isStacked
        />
      ) : (
        <Empty title="No queue matches" />
      )}
      {rows.length > PAGE_SIZE && <CountedPager skip={skip} total={rows.length} hrefOf={hrefOf} />}
      <small>
        A parent counts all below it.{" "}
        {hasLoans &&
          "What is lent is an estimate: free room counts towards all idle guarantees in proportion."}
      </small>
    </Card>
  );
}
