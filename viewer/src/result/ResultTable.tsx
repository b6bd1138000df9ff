// SPDX-License-Identifier: MIT
// The rows of any described result, with each value in its unit and linked to what it stands for.
import type { ComponentProps } from 'react';
import type { StackFrame } from '../api/types';
import { toCallId } from '../state/places';
import { go, hrefFor } from '../state/route';
import { Stack } from '../ui/stacks';
import { type Column, Table, WithBar } from '../ui/Table';
import { ZoneLink } from '../ui/ZoneLink';
import {
  type Cell,
  type Described,
  type Heading,
  callOf,
  capitalised,
  isNested,
  member,
  textOf,
  valueOf,
} from './described';

type Row = Cell[];

/** In SQL only the value tells: a span's id has its track above bit 43, so no other id is as long. */
function isCall({ type, name = '', refers }: Heading, digits: string): boolean {
  return type === 'any' ? /(^|_)id$/.test(name) && /^\d{13,19}$/.test(digits) : refers === 'call';
}

export function Value({ heading, cell = {} }: { heading: Heading; cell?: Cell }) {
  const { text, number, tone } = cell;
  const shown = textOf(heading, cell);
  if (text && heading.refers === 'zone') return <ZoneLink name={text} label={shown} />;
  const value = text ?? number;
  if (value && isCall(heading, value)) return <a href={hrefFor(toCallId(value))}>{shown}</a>;
  return (
    <span className={value === undefined ? 'muted' : tone} title={number ?? shown}>
      {shown}
    </span>
  );
}

function framesOf(stack: Described): StackFrame[] {
  return stack.rows.map((row) => {
    const text = (name: string) => member(stack, name, row)?.text ?? '';
    const line = Number(member(stack, 'line', row)?.number);
    return {
      function: text('function'),
      file: text('file'),
      line,
      module: text('module'),
      address: text('address'),
    };
  });
}

/** A result within a row adds its own columns, with a line for each of its rows. */
function nestedColumns(rows: Row[], place: number): Column<Row>[] {
  const results = rows.flatMap((row) => row[place]?.nested ?? []);
  const [first] = results;
  if (!first) return [];
  if (first.type === 'StackFrame') {
    const frames = (row: Row) => framesOf(row[place]?.nested ?? first);
    const value = (row: Row) =>
      frames(row)
        .map((frame) => frame.function)
        .join('\n');
    return [
      { title: 'Call stack', value, show: (row) => <Stack frames={frames(row)} />, wide: true },
    ];
  }
  return columnsOf({ ...first, rows: results.flatMap((result) => result.rows) }).map((column) => ({
    ...column,
    key: `${place}.${column.key ?? ''}`,
    value: (row) => column.value(row[place]?.nested?.rows[0] ?? []),
    show: (row) =>
      row[place]?.nested?.rows.map((line, at) => <div key={at}>{column.show?.(line)}</div>),
  }));
}

function columnsOf({ columns, rows }: Described): Column<Row>[] {
  return columns.flatMap((heading, place): Column<Row>[] => {
    const { title, type, help } = heading;
    if (title === undefined) return [];
    if (isNested(heading)) return title ? [] : nestedColumns(rows, place);
    if (heading.if_null === '' && rows.every((row) => !textOf(heading, row[place] ?? {})))
      return [];
    return [
      {
        title: type === 'any' ? title : capitalised(title),
        key: String(place),
        help,
        numeric: rows.some((row) => row[place]?.number !== undefined),
        value: (row) => valueOf(row[place] ?? {}),
        show: (row) => <Value heading={heading} cell={row[place]} />,
      },
    ];
  });
}

/** The first amount gets bars if the rows come in its order, and the longest text the spare width. */
function arranged(result: Described): Column<Row>[] {
  const columns = columnsOf(result);
  const place = result.columns.findIndex(
    ({ title, type, unit = '' }) =>
      title && type !== 'id' && ['ns', 'instructions', 'bytes'].includes(unit),
  );
  const size = (row: Row) => Number(row[place]?.number ?? 0);
  const [top, second] = result.rows;
  const falls = result.rows.every((row, at) => size(row) <= size(result.rows[at - 1] ?? row));
  const greatest = top && second && falls ? size(top) : 0;
  const hasWide = columns.some(({ wide }) => wide) || result.columns[0]?.type === 'any';
  const length = (column: Column<Row>) =>
    column.numeric
      ? 0
      : result.rows.reduce((most, row) => Math.max(most, String(column.value(row)).length), 0);
  const [widest] = hasWide ? [] : [...columns].sort((a, b) => length(b) - length(a));
  return columns.map((column) => {
    if (column === widest && !column.numeric) return { ...column, wide: true };
    if (column.key !== String(place) || greatest === 0) return column;
    return {
      ...column,
      show: (row) => <WithBar share={size(row) / greatest}>{column.show?.(row)}</WithBar>,
    };
  });
}

type Props = Omit<ComponentProps<typeof Table<Row>>, 'columns' | 'rows'>;

export function ResultTable({
  result,
  filter = '',
  ...table
}: Props & { result: Described; filter?: string }) {
  const columns = arranged(result);
  const wanted = filter.toLowerCase();
  const rows = result.rows.filter(
    (row) =>
      !wanted ||
      columns.some(
        ({ numeric, value }) => !numeric && value(row)?.toString().toLowerCase().includes(wanted),
      ),
  );
  if (!rows.some((row) => callOf(result, row)))
    return <Table columns={columns} rows={rows} {...table} />;

  const link = (row: Row) => {
    const call = callOf(result, row);
    return call && <a href={hrefFor(toCallId(call))}>Show</a>;
  };
  const open = (row: Row) => {
    const call = callOf(result, row);
    if (call) go(toCallId(call));
  };
  columns.push({ title: 'On the timeline', value: () => null, show: link });
  return <Table columns={columns} rows={rows} onPick={open} {...table} />;
}
