// SPDX-License-Identifier: MIT
// An answer asked for with format=described: any result of the server's, with its own columns.
import {
  NOT_MEASURED,
  formatAmount,
  formatCount,
  formatInstant,
  formatNumber,
  formatPercent,
  formatSize,
} from '../quantities';

export interface Described {
  /** The name of its row type. */
  type: string;
  columns: Heading[];
  rows: Cell[][];
  notes: string[];
}

export interface Heading {
  type: 'text' | 'bool' | 'int' | 'real' | 'id' | 'any' | 'table' | 'record' | 'list';
  name?: string;
  /** A column without one is not shown. A nested result with "" is shown within its row. */
  title?: string;
  unit?: 'count' | 'ns' | 'instructions' | 'bytes' | 'fraction' | 'percent' | 'user';
  refers?: 'call' | 'zone' | 'thread' | 'process' | 'session' | 'file';
  help?: string;
  if_null?: string;
}

/** It is null if it has none of the first three. */
export interface Cell {
  text?: string;
  /** Every digit; or NaN, Infinity or -Infinity. */
  number?: string;
  nested?: Described;
  label?: string;
  tone?: string;
  is_estimate?: boolean;
}

function formatIn({ type, unit }: Heading, digits: string): string {
  const value = Number(digits);
  if (!unit || !Number.isFinite(value)) return digits;
  switch (unit) {
    case 'ns':
    case 'instructions':
      return type === 'id' ? formatInstant(unit, BigInt(digits)) : formatAmount(unit, value);
    case 'bytes':
      return formatSize(value);
    case 'fraction':
    case 'percent':
      return formatPercent(unit === 'percent' ? value / 100 : value);
    case 'count':
      if (type !== 'real') return formatCount(BigInt(digits));
      return Math.abs(value) < 100 ? formatNumber(value) : formatCount(value);
    case 'user':
      return String(Number(value.toPrecision(Math.abs(value) < 1e6 ? 6 : 12)));
  }
}

export function textOf(heading: Heading, { text, number, label, is_estimate }: Cell): string {
  const ifNull = heading.if_null ?? (heading.type === 'any' ? 'NULL' : NOT_MEASURED);
  const own = number === undefined ? (text ?? ifNull) : formatIn(heading, number);
  return (is_estimate ? '≈ ' : '') + (label ?? own);
}

/** What it sorts by. Whole numbers keep all 64 bits. */
export function valueOf({ text, number }: Cell): bigint | number | string | null {
  if (number === undefined || number === 'NaN') return text ?? null;
  return /^-?\d+$/.test(number) ? BigInt(number) : Number(number);
}

export function isNested({ type }: Heading): boolean {
  return ['table', 'record', 'list'].includes(type);
}

export function member(result: Described, name: string, row = result.rows[0]): Cell | undefined {
  return row?.[result.columns.findIndex((heading) => heading.name === name)];
}

/** The call that a row leads to, which may be named in a record within it. */
export function callOf({ columns }: Described, row: Cell[] = []): string | undefined {
  return columns
    .map(({ refers, type }, place) => {
      const { number, nested } = row[place] ?? {};
      if (refers === 'call') return number;
      return nested && type === 'record' ? callOf(nested, nested.rows[0]) : undefined;
    })
    .find(Boolean);
}

/** Whether a record has nothing to show. */
export function isBlank(record: Described): boolean {
  return (
    record.notes.length === 0 &&
    record.columns.every(({ title, type }, place) => {
      const { text, number, nested } = record.rows[0]?.[place] ?? {};
      if (title === undefined) return true;
      if (!nested) return (text ?? number) === undefined;
      return type === 'record' ? isBlank(nested) : nested.rows.length + nested.notes.length === 0;
    })
  );
}

export function capitalised(title: string): string {
  return /^p\d/.test(title) ? title : title.charAt(0).toUpperCase() + title.slice(1);
}
