// SPDX-License-Identifier: MIT
// One figure of a zone over time, a line for each group. Clicking or dragging picks a period.
import { type KeyboardEvent, type PointerEvent, useState } from 'react';
import type { ChartLine, ChartPoint, FleetChart } from '../api/answers';
import { formatAmount, formatCount } from '../quantities';
import { useWidth } from '../ui/useWidth';
import { Axes, MARGIN, type Mark, plain } from '../zone/Axes';
import { linearScale } from '../zone/scales';
import { type Period, describePeriod, millisecondsOf } from './places';

export const FIGURES = { p50: 'p50', p90: 'p90', p99: 'p99', max: 'Max', count: 'Calls' };
export type Figure = keyof typeof FIGURES;

const HEIGHT = 280;
const HUES = [255, 55, 150, 320, 200, 95, 20, 290, 175, 350];
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200];
const DAY_MS = 86_400_000;
const TICK_GAP = 110;

function valueOf(point: ChartPoint, figure: Figure): number {
  return figure === 'count' ? point.count : point[`${figure}_ns`];
}

/** By name, so that a line keeps its colour when another overtakes it. */
function colourOf(line: ChartLine, lines: ChartLine[]): string {
  const place = lines.filter((other) => !other.is_rest && other.name < line.name).length;
  return line.is_rest ? 'var(--text-muted)' : `oklch(0.62 0.16 ${HUES[place % HUES.length]})`;
}

function timeMarks({ from, to }: Period, width: number, x: (time: number) => number): Mark[] {
  const least = ((to - from) * TICK_GAP) / Math.max(width, TICK_GAP);
  const step =
    TICK_SECONDS.map((seconds) => 1000 * seconds).find((each) => each >= least) ??
    Math.ceil(least / DAY_MS) * DAY_MS;
  const offset = new Date(from).getTimezoneOffset() * 60_000;
  const style: Intl.DateTimeFormatOptions =
    step >= DAY_MS
      ? { month: 'short', day: 'numeric' }
      : {
          weekday: to - from > DAY_MS ? 'short' : undefined,
          hour: '2-digit',
          minute: '2-digit',
          second: step < 60_000 ? '2-digit' : undefined,
        };
  const marks: Mark[] = [];
  for (let time = Math.ceil((from - offset) / step) * step + offset; time <= to; time += step) {
    marks.push({ at: x(time), label: new Date(time).toLocaleString([], style) });
  }
  return marks;
}

interface Props {
  chart: FleetChart;
  figure: Figure;
  picked: Period | null;
  onPick: (period: Period) => void;
}

export function LatencyChart({ chart, figure, picked, onPick }: Props) {
  const [holder, width] = useWidth();
  const [pointed, setPointed] = useState<number | null>(null);
  const [anchor, setAnchor] = useState<number | null>(null);
  const { lines, deploys } = chart;
  const step = chart.step_ns / 1e6;
  const [from, to] = [millisecondsOf(chart.from), millisecondsOf(chart.to)];
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const format = (value: number) =>
    figure === 'count' ? formatCount(value) : formatAmount('ns', value);

  const points = lines.flatMap((line) => line.points);
  const greatest = points.reduce((most, point) => Math.max(most, valueOf(point, figure)), 1);
  const x = linearScale(from, to, MARGIN.left, right, TICK_GAP);
  const y = linearScale(0, 1.05 * greatest, bottom, MARGIN.top, 40);

  // A step with no calls breaks the line.
  const pathOf = (line: ChartLine) =>
    line.points
      .map((point, index) => {
        const time = millisecondsOf(point.time);
        const before = line.points[index - 1];
        const place = `${x(time + step / 2).toFixed(1)} ${y(valueOf(point, figure)).toFixed(1)}`;
        return before && millisecondsOf(before.time) === time - step ? `L${place}` : `M${place}h0`;
      })
      .join('');

  const within = (time: number) => Math.max(from, Math.min(to - step, time));
  const stepAt = ({ clientX, currentTarget }: PointerEvent<SVGSVGElement>) => {
    const at = clientX - currentTarget.getBoundingClientRect().left - MARGIN.left;
    return within(from + step * Math.floor((at * (to - from)) / (right - MARGIN.left) / step));
  };
  const between = (one: number, other: number) => ({
    from: Math.min(one, other),
    to: Math.max(one, other) + step,
  });
  const onKeyDown = ({ key }: KeyboardEvent) => {
    const move = Number(key === 'ArrowRight') - Number(key === 'ArrowLeft');
    if (move) setPointed(within((pointed ?? to) + move * step));
    if (key === 'Enter' && pointed !== null) onPick(between(pointed, pointed));
  };
  const band = (period: Period | null, className: string) => {
    const [left, end] = [Math.max(period?.from ?? to, from), Math.min(period?.to ?? from, to)];
    const box = { x: x(left), width: x(end) - x(left), y: MARGIN.top, height: bottom - MARGIN.top };
    return left < end && right > MARGIN.left && <rect className={className} {...box} />;
  };

  return (
    <div className="chart latency" ref={holder}>
      <svg
        width={width}
        height={HEIGHT}
        role="img"
        aria-label={`${FIGURES[figure]} over time. The arrow keys move, and Enter asks why.`}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onPointerMove={(event) => setPointed(stepAt(event))}
        onPointerLeave={() => setPointed(null)}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setAnchor(stepAt(event));
        }}
        onPointerCancel={() => setAnchor(null)}
        onPointerUp={(event) => {
          if (anchor !== null) onPick(between(anchor, stepAt(event)));
          setAnchor(null);
        }}
      >
        {band(picked, 'picked')}
        {band(pointed === null ? null : between(anchor ?? pointed, pointed), 'pointed-at')}
        <Axes
          width={width}
          height={HEIGHT}
          across={timeMarks({ from, to }, width, x)}
          up={y.ticks.map((tick) => ({ at: y(tick), label: plain(format(tick)) }))}
        />
        {deploys.map(({ time, app, build }, index) => {
          const at = x(millisecondsOf(time));
          const next = deploys[index + 1];
          return (
            <g key={index} className="quantile deploy">
              <line x1={at} x2={at} y1={MARGIN.top - 4} y2={bottom} />
              {(!next || x(millisecondsOf(next.time)) - at > TICK_GAP) && (
                <text x={at} y={MARGIN.top - 7} textAnchor={at > right - 40 ? 'end' : 'middle'}>
                  {app} {build}
                </text>
              )}
            </g>
          );
        })}
        {[...lines].reverse().map((line, index) => (
          <path key={index} className="series" d={pathOf(line)} stroke={colourOf(line, lines)} />
        ))}
      </svg>
      <ul className="legend-lines" aria-label="Lines">
        {lines.map((line, index) => {
          const point = line.points.find(({ time }) => millisecondsOf(time) === pointed);
          return (
            <li key={index}>
              <i style={{ background: colourOf(line, lines) }} />
              {line.name} <b>{point && format(valueOf(point, figure))}</b>
            </li>
          );
        })}
        <li className="muted">{pointed !== null && describePeriod(between(pointed, pointed))}</li>
      </ul>
    </div>
  );
}
