// A table whose last column is a bar along the timeline's scale.

import type { ReactNode } from "react";

import type { Timestamp } from "../../../api/types";
import { millis } from "../../../format";
import { Card } from "../../../parts/layout";
import { type Column, Table } from "../../../parts/table";
import { amount, labelOf } from "../../../resources";
import { Axis, Gridlines, type Scale } from "./scale";

export interface Stretch {
  /** Its class in timeline.css. */
  kind: string;
  /** Unset means now. */
  from?: Timestamp;
  /** Unset means that no end is known. */
  to?: Timestamp;
}

export interface Lane {
  key: string;
  name: ReactNode;
  amount?: number;
  /** All that the bar shows, and more. */
  words: ReactNode;
  stretches: Stretch[];
}

function LaneBar({ stretches, scale }: { stretches: Stretch[]; scale: Scale }): JSX.Element {
  return (
    <span className="lane" aria-hidden>
      <Gridlines scale={scale} />
      {stretches.map(({ kind, from, to }, index) => {
        const [left, right] = [
          from ? scale.place(millis(from)) : 0,
          to ? scale.place(millis(to)) : 100,
        ];
        return left > 98 ? (
          <small key={index}>later →</small>
        ) : (
          <span
            key={index}
            className={`stretch ${kind} ${right === 100 ? "goes-on" : ""}`}
            style={{ left: `${left}%`, width: `${right - left}%` }}
          />
        );
      })}
    </span>
  );
}

interface LanesProps {
  title: string;
  /** The first column's. */
  subject: string;
  aside?: ReactNode;
  lanes: Lane[];
  resource: string;
  /** Without one there are no bars. */
  scale?: Scale;
  children?: ReactNode;
}

export function Lanes({
  title,
  subject,
  aside,
  lanes,
  resource,
  scale,
  children,
}: LanesProps): JSX.Element {
  const columns: Column<Lane>[] = [
    { title: subject, cell: (lane) => lane.name },
    {
      title: labelOf(resource),
      kind: "number",
      cell: (lane) => <span data-unit={labelOf(resource)}>{amount(resource, lane.amount)}</span>,
    },
    { title: "When", kind: "prose", cell: (lane) => lane.words },
  ];
  if (scale) {
    columns.push({
      title: "Over time",
      kind: "chart",
      cell: (lane) => <LaneBar stretches={lane.stretches} scale={scale} />,
    });
  }
  return (
    <Card title={title} aside={aside}>
      {lanes.length > 0 && (
        <div className={scale && "lanes"}>
          {scale && <Axis scale={scale} />}
          <Table label={title} columns={columns} rows={lanes} keyOf={(lane) => lane.key} />
        </div>
      )}
      {children}
    </Card>
  );
}
