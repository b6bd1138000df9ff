// SPDX-License-Identifier: MIT
// Numbers as people read them, in the same style as the command's output.
import type { Unit } from './api/types';

export const NOT_MEASURED = '–';

type Scales = readonly [readonly [number, string], ...(readonly [number, string])[]];

const TIME: Scales = [
  [1, ' ns'],
  [1e3, ' µs'],
  [1e6, ' ms'],
  [1e9, ' s'],
  [60e9, ' min'],
  [3600e9, ' h'],
  [86400e9, ' d'],
];
const SIZE: Scales = [
  [1, ' B'],
  [1e3, ' kB'],
  [1e6, ' MB'],
  [1e9, ' GB'],
  [1e12, ' TB'],
];
const PLAIN: Scales = [
  [1, ''],
  [1e3, ' k'],
  [1e6, ' M'],
  [1e9, ' G'],
  [1e12, ' T'],
];

function scaled(scales: Scales, value: number | null): string {
  if (value === null) return NOT_MEASURED;
  let [size, name] = scales[0];
  for (const scale of scales) if (Math.abs(value) >= scale[0] * 0.9995) [size, name] = scale;
  const figure = value / size;
  const whole = Math.abs(figure) >= 99.95 || (size === 1 && Number.isInteger(figure));
  return figure.toFixed(whole ? 0 : Math.abs(figure) >= 9.995 ? 1 : 2) + name;
}

export function formatCount(count: number | bigint | null): string {
  if (count === null) return NOT_MEASURED;
  // Intl would do this too, but loading it delays the first picture.
  const digits = typeof count === 'bigint' ? count.toString() : count.toFixed(0);
  return digits.replace(/\B(?=(\d{3})+$)/g, ',');
}

/** "1 call", "2,000 calls". */
export function countOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatSize(bytes: number | null): string {
  return scaled(SIZE, bytes);
}

/** Any other number, to about three digits. */
export function formatNumber(value: number | null): string {
  if (value === null) return NOT_MEASURED;
  const size = Math.abs(value);
  if (size > 0 && (size < 0.1 || size >= 1e15)) return value.toPrecision(3);
  return size >= 1000 && size < 1e4 ? formatCount(value) : scaled(PLAIN, value);
}

export function formatIpc(ipc: number | null): string {
  return ipc === null ? NOT_MEASURED : ipc.toFixed(2);
}

/** `ipc` is a counter to the API. */
export function formatCounter(name: string, value: number | null): string {
  return name === 'ipc' ? formatIpc(value) : formatNumber(value);
}

export function counterTitle(name: string): string {
  return name === 'ipc' ? 'IPC' : name;
}

export function formatPercent(fraction: number | null): string {
  if (fraction === null || !Number.isFinite(fraction)) return NOT_MEASURED;
  const size = Math.abs(fraction);
  if (size > 0 && size < 0.0001) return fraction > 0 ? '<0.01%' : '0%';
  if (size >= 0.995 && size < 1) return `${Math.trunc(1000 * fraction) / 10}%`;
  return `${(100 * fraction).toFixed(size >= 0.0995 || size === 0 ? 0 : size >= 0.00995 ? 1 : 2)}%`;
}

export function formatRatio(ratio: number | null): string {
  return ratio === null ? NOT_MEASURED : `${ratio >= 10 ? formatCount(ratio) : ratio.toFixed(1)}×`;
}

/** A length of time, or of instructions in a trace that was single-stepped. */
export function formatAmount(unit: Unit, value: number | null): string {
  if (value === null) return NOT_MEASURED;
  return unit === 'instructions' ? `${formatNumber(value)} instr` : scaled(TIME, value);
}

/** A point in time with every digit that is not a trailing zero. */
export function formatInstant(unit: Unit, time: bigint): string {
  if (unit === 'instructions') return `${formatCount(time)} instr`;
  if (time < 0n) return `−${formatInstant(unit, -time)}`;
  const seconds = Number(time / 1_000_000_000n);
  const digits = (time % 1_000_000_000n).toString().padStart(9, '0');
  const fraction = digits.replace(/(000)+$/, '').replace(/(\d{3})(?=\d)/g, '$1\u202f');
  const tail = fraction && `.${fraction}`;
  if (seconds < 60) return `${seconds}${tail} s`;
  const days = Math.floor(seconds / 86400);
  const clock = new Date((seconds % 86400) * 1000).toISOString().slice(11, 19);
  return `${days ? `${days} d ` : ''}${clock}${tail}`;
}

/** Unix time in nanoseconds, in the reader's own time zone. */
export function formatDate(unixNs: bigint): string {
  const date = new Date(Number(unixNs / 1_000_000n));
  return date.toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

export function formatSource({ file, line }: { file: string | null; line: number | null }): string {
  return file ? `${file.replace(/^.*[\\/]/, '')}${line ? `:${line}` : ''}` : '';
}
