// SPDX-License-Identifier: MIT
// Each call's duration against its start, an argument or a counter. A point leads to its call.
import { type MouseEvent, useMemo, useState } from 'react';
import type { Scatter, Unit, ValueGroup } from '../api/types';
import { formatAmount, formatNumber } from '../quantities';
import { toCallId } from '../state/places';
import { go } from '../state/route';
import { useTrace } from '../state/trace';
import { ticksFor } from '../time/ticks';
import { offsetOf } from '../time/viewport';
import { useWidth } from '../ui/useWidth';
import { Axes, MARGIN, type Mark, plain } from './Axes';
import type { Durations } from './HistogramChart';
import { linearScale, logScale } from './scales';

const HEIGHT = 190;
const INSET = 10;
const REACH_PIXELS = 12;
const PIXELS_PER_TEXT = 64;
const PIXELS_PER_LETTER = 6.5;

type Value = Scatter['x'][number];

interface Axis {
  place: (value: Value, index: number) => number;
  marks: Mark[];
}

function inGroup(value: Value, { value: only, low, high }: ValueGroup): boolean {
  if (only !== null) return String(value) === only;
  return (
    low !== null && high !== null && value !== null && Number(value) >= low && Number(value) <= high
  );
}

/** A column for each text, those with the slowest calls first, and one for the rest. */
function textAxis({ x }: Scatter, from: number, to: number, slower: ValueGroup[]): Axis {
  const all = [...new Set(x)];
  const room = Math.max(2, Math.floor((to - from) / PIXELS_PER_TEXT));
  const named = all.length > room ? all.slice(0, room - 1) : all;
  const columns = named.length + Number(named.length < all.length);
  const stride = (to - from) / columns;
  const letters = Math.floor(stride / PIXELS_PER_LETTER);

  const marks = Array.from({ length: columns }, (_, column) => {
    const value = named[column];
    const text = value === undefined ? '(others)' : String(value);
    const label = text.length > letters ? `${text.slice(0, letters - 1)}…` : text;
    const strong = value !== undefined && slower.some((group) => inGroup(value, group));
    return { at: from + (column + 0.5) * stride, label, strong };
  });
  const place = (value: Value, index: number) => {
    const column = named.includes(value) ? named.indexOf(value) : named.length;
    const scatter = ((index * 0.618034) % 1) * 0.6 + 0.2;
    return from + (column + scatter) * stride;
  };
  return { place, marks };
}

function numberAxis(scatter: Scatter, from: number, to: number, unit: Unit): Axis {
  // A number that is not finite comes as null, and has no place.
  const values = scatter.x.filter((value) => value !== null).map(Number);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const scale = linearScale(low, high, from, to, 70);
  const place = (value: Value) => (value === null ? NaN : scale(Number(value)));
  if (scatter.x_type === 'number') {
    const ticks = scale.ticks.filter(
      (tick) => Number.isInteger(tick) || !values.every(Number.isInteger),
    );
    return { place, marks: ticks.map((at) => ({ at: scale(at), label: plain(formatNumber(at)) })) };
  }
  const start = BigInt(scatter.origin) + BigInt(low);
  const view = { start, fraction: 0, span: Math.max(1, high - low) };
  const marks = ticksFor(view, (to - from) / 80, unit)
    .marks.filter(({ time }) => time >= start)
    .map(({ time, label }) => ({ at: scale(low + offsetOf(view, time)), label }));
  return { place, marks };
}

interface Props {
  scatter: Scatter;
  label: string;
  picked: Durations | null;
  slower: ValueGroup[];
}

function plot({ scatter, picked, slower }: Props, width: number, unit: Unit) {
  const [from, to] = [MARGIN.left + INSET, width - MARGIN.right - INSET];
  const axis =
    scatter.x_type === 'text'
      ? textAxis(scatter, from, to, slower)
      : numberAxis(scatter, from, to, unit);
  const [least, most] = [Math.min(...scatter.duration), Math.max(...scatter.duration)];
  const y = logScale(least / 1.2, most * 1.2, HEIGHT - MARGIN.bottom, MARGIN.top / 2, 26);

  const paths = { usual: '', picked: '', slower: '' };
  const points = scatter.duration.map((duration, index) => {
    const value = scatter.x[index] ?? null;
    const point = { x: axis.place(value, index), y: y(duration), duration, index };
    const inPick = picked !== null && duration >= picked.low && duration <= picked.high;
    const sort = slower.some((group) => inGroup(value, group))
      ? 'slower'
      : inPick
        ? 'picked'
        : 'usual';
    if (!Number.isNaN(point.x)) paths[sort] += `M${point.x.toFixed(1)} ${point.y.toFixed(1)}h0`;
    return point;
  });
  const up = y.ticks.map((tick) => ({ at: y(tick), label: plain(formatAmount(unit, tick)) }));
  return { points, paths, across: axis.marks, up };
}

export function ScatterChart(props: Props) {
  const { unit } = useTrace().session;
  const [box, width] = useWidth();
  const [hovered, setHovered] = useState(-1);
  const { points, paths, across, up } = useMemo(
    () => plot(props, width, unit),
    [props, width, unit],
  );

  const nearest = (event: MouseEvent) => {
    const { left, top } = event.currentTarget.getBoundingClientRect();
    let [best, least] = [-1, REACH_PIXELS];
    for (const { x, y, index } of points) {
      const distance = Math.hypot(event.clientX - left - x, event.clientY - top - y);
      if (distance < least) [best, least] = [index, distance];
    }
    return best;
  };
  const point = points[hovered];
  const leftwards = point !== undefined && point.x > width / 2;

  return (
    <div ref={box} className="chart">
      {width > 0 && (
        <svg
          className={`scatter ${point ? 'pointing' : ''}`}
          role="img"
          aria-label={props.label}
          width={width}
          height={HEIGHT}
          onPointerMove={(event) => setHovered(nearest(event))}
          onPointerLeave={() => setHovered(-1)}
          onClick={(event) => {
            const id = props.scatter.id[nearest(event)];
            if (id !== undefined) go(toCallId(id));
          }}
        >
          <Axes width={width} height={HEIGHT} across={across} up={up} />
          {Object.entries(paths).map(([sort, path]) => (
            <path key={sort} className={`points ${sort}`} d={path} />
          ))}
          {point && (
            <g className="pointed">
              <circle cx={point.x} cy={point.y} r={5} />
              <text
                x={point.x + (leftwards ? -9 : 9)}
                y={point.y + 4}
                textAnchor={leftwards ? 'end' : 'start'}
              >
                {formatAmount(unit, point.duration)}
              </text>
            </g>
          )}
        </svg>
      )}
    </div>
  );
}
