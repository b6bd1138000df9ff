// SPDX-License-Identifier: MIT
// A table that sorts by any column, and shows its first rows until more are asked for.
import { type ReactNode, useState } from 'react';
import { formatCount } from '../quantities';
import { amend, useRoute } from '../state/route';

const ROWS_AT_A_TIME = 200;

export interface Column<Row> {
  title: string;
  /** Names it in an order, where titles may repeat or start with "-". */
  key?: string;
  help?: string;
  /** What the column sorts by. Nulls go last. */
  value: (row: Row) => number | bigint | string | null;
  show?: (row: Row) => ReactNode;
  numeric?: boolean;
  /** Takes the width that the others leave, and is cut short rather than wrapped. */
  wide?: boolean;
}

export function numberColumn<Row>(
  title: string,
  value: (row: Row) => number | null,
  format: (value: number | null) => ReactNode = formatCount,
): Column<Row> {
  return { title, value, show: (row) => format(value(row)), numeric: true };
}

export function WithBar({ share, children }: { share: number; children: ReactNode }) {
  return (
    <span className="with-bar">
      {children}
      <span className="bar">
        <span style={{ width: `${100 * Math.max(0, share)}%` }} />
      </span>
    </span>
  );
}

/** A number with a bar behind it, as a share of the greatest in `rows`. */
export function barColumn<Row>(
  title: string,
  rows: readonly Row[],
  value: (row: Row) => number | null,
  format: (value: number | null) => ReactNode,
): Column<Row> {
  const greatest = rows.reduce((most, row) => Math.max(most, value(row) ?? 0), 0) || 1;
  return numberColumn(title, value, (figure) => (
    <WithBar share={(figure ?? 0) / greatest}>{format(figure)}</WithBar>
  ));
}

interface Props<Row> {
  columns: Column<Row>[];
  rows: readonly Row[];
  /** A page's main table keeps its order in the URL. */
  linked?: boolean;
  /** The order that the rows come in: a column's title, after "-" if descending. */
  order?: string;
  /**
   * There are more rows than these, so the owner must fetch the first in each new order. It can do
   * so only for the columns that have a key.
   */
  partial?: boolean;
  onOrder?: (order: string) => void;
  rowClass?: (row: Row) => string | undefined;
  onPick?: (row: Row) => void;
}

function sorted<Row>(rows: readonly Row[], column: Column<Row>, descending: boolean): Row[] {
  return [...rows].sort((one, other) => {
    const [a, b] = [column.value(one), column.value(other)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const order =
      typeof a === 'string' && typeof b === 'string'
        ? a.localeCompare(b, 'en', { numeric: true })
        : Number(typeof a === 'string') - Number(typeof b === 'string') ||
          Number(a > b) - Number(a < b);
    return descending ? -order : order;
  });
}

export function Table<Row>(props: Props<Row>) {
  const { columns, rows, linked, order = '', partial, onOrder, rowClass, onPick } = props;
  const sorts = (column: Column<Row>) => !partial || column.key !== undefined;
  const { settings } = useRoute();
  const [ownOrder, setOwnOrder] = useState<string>();
  const [limit, setLimit] = useState(ROWS_AT_A_TIME);

  const columnOf = (sort?: string) =>
    columns.filter(sorts).find(({ title, key = title }) => key === sort?.replace(/^-/, ''));
  const chosen = linked ? settings.sort : ownOrder;
  const sort = chosen !== undefined && columnOf(chosen) ? chosen : order;
  const sortColumn = columnOf(sort);
  const descending = sort.startsWith('-');
  const shown = (sortColumn && !partial ? sorted(rows, sortColumn, descending) : rows).slice(
    0,
    limit,
  );

  const sortBy = (column: Column<Row>) => {
    const next =
      ((column === sortColumn ? !descending : column.numeric) ? '-' : '') +
      (column.key ?? column.title);
    if (linked) amend({ sort: next });
    else setOwnOrder(next);
    if (column.key !== undefined) onOrder?.(next);
  };
  const classOf = ({ numeric, wide }: Column<Row>) => (numeric ? 'numeric' : wide ? 'wide' : '');

  return (
    <div className="table">
      <table className={onPick && 'pickable'}>
        <thead>
          <tr>
            {columns.map((column, index) => (
              <th
                key={index}
                className={classOf(column)}
                title={column.help}
                aria-sort={
                  column === sortColumn ? (descending ? 'descending' : 'ascending') : undefined
                }
              >
                {sorts(column) ? (
                  <button onClick={() => sortBy(column)}>{column.title}</button>
                ) : (
                  column.title
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row, rowIndex) => (
            <tr
              key={rowIndex}
              className={rowClass?.(row)}
              onClick={({ target }) => {
                if (target instanceof Element && !target.closest('a, details')) onPick?.(row);
              }}
            >
              {columns.map((column, index) => (
                <td key={index} className={classOf(column)}>
                  {column.show ? column.show(row) : column.value(row)?.toString()}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button className="more" onClick={() => setLimit(limit * 3)}>
          Show more of the {formatCount(rows.length)} rows
        </button>
      )}
    </div>
  );
}
