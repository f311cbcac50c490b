// A guarantee, a limit or a budget, as words over a bar.

import type { ReactNode } from "react";

import type { BudgetStanding, LimitStanding, Queue, StatedAmount } from "../../api/queues";
import { number } from "../../format";
import { Bar, type Stretch } from "../../parts/charts";
import { Badge } from "../../parts/small";
import { amount, describeAmount, labelOf, parseQuantity } from "../../resources";
import type { Loan, Scope } from "./loans";

// From here on, commands warn and an alert fires.
const NEARLY_SPENT = 0.8;

export const LOAN_LEGEND = { share: "Held", borrowed: "Borrowed", lent: "Lent" };

const describeIn = ({ resource, pool }: Scope, value: number): string =>
  describeAmount(resource, value) + (pool ? ` in ${pool}` : "");

export const describeStated = (stated: StatedAmount): string =>
  describeIn(stated, parseQuantity(stated.amount));

function Meter(props: { stretches: Stretch[]; mark?: number; children: ReactNode }): JSX.Element {
  return (
    <div className="queue-meter">
      <span>{props.children}</span>
      <Bar stretches={props.stretches} mark={props.mark} />
    </div>
  );
}

export function LoanMeter({ loan }: { loan: Loan }): JSX.Element {
  const { resource, stated, guaranteed, held, borrowed, idle, lent } = loan;
  const scale = Math.max(guaranteed, held);
  const stretches = [
    { kind: "borrowed", to: held / scale },
    { kind: "share", to: (held - borrowed) / scale },
    { kind: "lent", from: held / scale, to: (held + lent) / scale },
  ];
  if (stated === undefined && guaranteed === 0) {
    return <Meter stretches={stretches}>borrows {describeIn(loan, held)}</Meter>;
  }
  const notes = [
    borrowed > 0 && `borrows ${amount(resource, borrowed)}`,
    lent > 0 && `lends ${amount(resource, lent)}`,
    idle > lent && `${amount(resource, idle - lent)} idle`,
    stated === undefined && "guaranteed below it",
  ];
  return (
    <Meter stretches={stretches} mark={borrowed > 0 ? guaranteed / scale : undefined}>
      {amount(resource, held)} of {describeIn(loan, guaranteed)}
      <span className="quiet">{notes.map((note) => note && ` · ${note}`)}</span>{" "}
      {stated !== undefined && guaranteed < stated && (
        <Badge kind="warning">shrunk from {amount(resource, stated)}</Badge>
      )}
    </Meter>
  );
}

export function LimitMeter({ limit }: { limit: LimitStanding }): JSX.Element {
  const [held, most] = [parseQuantity(limit.held), parseQuantity(limit.stated.amount)];
  return (
    <Meter stretches={[{ kind: "allocated", to: held / most }]}>
      {amount(limit.stated.resource, held)} of {describeStated(limit.stated)}{" "}
      {held >= most && <Badge kind="warning">reached</Badge>}
    </Meter>
  );
}

export function BudgetMeter({ budget }: { budget: BudgetStanding }): JSX.Element {
  const { stated, spentHours = 0 } = budget;
  const hours = Number(stated.hours);
  const part = spentHours / hours;
  const unit = stated.resource === "memory" ? "GiB" : labelOf(stated.resource);
  // Rounded down, so that it never looks spent before it is.
  const spent = spentHours < 100 ? Math.floor(spentHours * 10) / 10 : Math.floor(spentHours);
  return (
    <Meter stretches={[{ kind: "allocated", to: part }]}>
      {number(spent)} of {number(hours)} {unit} hours{" "}
      {stated.per === "day" ? "today" : `this ${stated.per}`}{" "}
      {part >= 1 && <Badge kind="bad">spent</Badge>}
      {part >= NEARLY_SPENT && part < 1 && <Badge kind="warning">nearly spent</Badge>}
    </Meter>
  );
}

export function CordonBadge({ queue }: { queue: Queue }): JSX.Element | null {
  if (queue.definition.queue.cordoned) return <Badge kind="warning">cordoned</Badge>;
  return queue.cordonedAbove ? <Badge kind="warning">cordoned above</Badge> : null;
}
