import type { MouseEvent, ReactNode } from "react";

import { focusOn } from "../focus";
import { number } from "../format";
import { Link, useFields } from "../router";
import { useRowFocus } from "./row-focus";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  kind?: "number" | "chart" | "prose";
  /** In a stacked row, its cell needs no title. Nor does the first. */
  isSelfEvident?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row) => string;
  /** On a phone its rows wrap, and it needs no scrolling. */
  isStacked?: boolean;
}

export function Table<Row>(props: TableProps<Row>): JSX.Element {
  const { label, columns, rows, keyOf, isStacked } = props;
  return (
    <div className={isStacked ? "table stacked" : "table"} {...useRowFocus()}>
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
              {columns.map(({ title, kind, cell, isSelfEvident }, place) => (
                <td
                  key={title}
                  className={kind}
                  data-title={place === 0 || isSelfEvident ? undefined : title}
                >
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
        <span key={label} onClick={to ? returnToTop : undefined}>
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
  const lastPage = Math.floor((total - 1) / PAGE_SIZE) * PAGE_SIZE;
  const from = (first: number): string => hrefOf({ skip: first > 0 ? String(first) : undefined });
  return (
    <Pager
      steps={[
        ["Previous", skip > 0 ? from(Math.min(skip - PAGE_SIZE, lastPage)) : undefined],
        ["Next", end < total ? from(end) : undefined],
      ]}
    >
      {skip < end && `${number(skip + 1)}–${number(end)} of ${number(total)}`}
      {skip > 0 && skip >= total && "This page is past the end"}
    </Pager>
  );
}

/** For rows that are all at hand. `field` is the one of the URL that holds the page. */
export function PagedTable<Row>(props: TableProps<Row> & { field: string }): JSX.Element {
  const { field, rows, ...table } = props;
  const [fields, hrefOf] = useFields();
  const skip = skipIn(fields[field]);
  return (
    <>
      <Table {...table} rows={rows.slice(skip, skip + PAGE_SIZE)} />
      {(rows.length > PAGE_SIZE || skip > 0) && (
        <CountedPager
          skip={skip}
          total={rows.length}
          hrefOf={(to) => hrefOf({ [field]: to.skip })}
        />
      )}
    </>
  );
}
