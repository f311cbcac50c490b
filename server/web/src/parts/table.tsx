import type { ReactNode } from "react";

import { number } from "../format";
import { Link } from "../router";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  kind?: "number" | "chart" | "prose";
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row) => string;
}

export const Table = <Row,>({ label, columns, rows, keyOf }: TableProps<Row>): JSX.Element => (
  <div className="table">
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col" className={kind}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map(({ title, kind, cell }) => (
              <td key={title} className={kind}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </div>
);

export const PAGE_SIZE = 50;

/** A step without a URL cannot be taken. */
export function Pager(props: { steps: [string, string?][]; children?: ReactNode }): JSX.Element {
  return (
    <nav className="pager" aria-label="Pages">
      <span>{props.children}</span>
      {props.steps.map(([label, to]) => (
        <span key={label} className="step" onClick={() => to && scrollTo(0, 0)}>
          {to ? <Link to={to}>{label}</Link> : label}
        </span>
      ))}
    </nav>
  );
}

/** How many rows come before the page that a URL's field asks for. */
export const skipIn = (field?: string): number =>
  /^\d{1,9}$/.test(field ?? "") ? Number(field) : 0;

interface CountedPagerProps {
  skip: number;
  total: number;
  hrefOf: (changes: { skip?: string }) => string;
}

export function CountedPager({ skip, total, hrefOf }: CountedPagerProps): JSX.Element {
  const end = Math.min(skip + PAGE_SIZE, total);
  const from = (first: number): string => hrefOf({ skip: first > 0 ? String(first) : undefined });
  return (
    <Pager
      steps={[
        ["Previous", skip > 0 ? from(skip - PAGE_SIZE) : undefined],
        ["Next", end < total ? from(end) : undefined],
      ]}
    >
      {skip < end && `${number(skip + 1)}–${number(end)} of ${number(total)}`}
    </Pager>
  );
}
