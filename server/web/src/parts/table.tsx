import type { MouseEvent, ReactNode } from "react";

import { focusOn } from "../focus";
import { number } from "../format";
import { Link } from "../router";
import { useRowFocus } from "./row-focus";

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

export function Table<Row>({ label, columns, rows, keyOf }: TableProps<Row>): JSX.Element {
  return (
    <div className="table" {...useRowFocus()}>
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
                  {kind ? cell(row) : <div className="table-cell">{cell(row)}</div>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const PAGE_SIZE = 50;

/** Reading and tabbing go on at the top of the new page. */
function returnToTop({ currentTarget }: MouseEvent): void {
  const list = currentTarget.closest<HTMLElement>(".card, main");
  if (!list) return;
  focusOn(list);
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

/** A step without a URL cannot be taken. */
export function Pager(props: { steps: [string, string?][]; children?: ReactNode }): JSX.Element {
  return (
    <nav className="pager" aria-label="Pages">
      <span>{props.children}</span>
      {props.steps.map(([label, to]) => (
        <span key={label} className="step" onClick={to ? returnToTop : undefined}>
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
