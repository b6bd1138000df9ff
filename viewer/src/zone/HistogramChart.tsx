// SPDX-License-Identifier: MIT
// The spread of a zone's durations. Dragging across bars picks their calls.
import { type PointerEvent, useState } from 'react';
import { type Histogram, amount } from '../api/types';
import { countOf, formatNumber } from '../quantities';
import { useAmountFormat } from '../state/trace';
import { useWidth } from '../ui/useWidth';
import { Axes, MARGIN, plain } from './Axes';
import { type Bin, binsOf } from './bins';
import { logScale } from './scales';

const HEIGHT = 190;
const BAR_PIXELS = 10;

/** Inclusive. */
export interface Durations {
  low: number;
  high: number;
}

interface Props {
  histogram: Histogram;
  picked: Durations | null;
  onPick: (durations: Durations | null) => void;
}

export function HistogramChart({ histogram, picked, onPick }: Props) {
  const format = useAmountFormat();
  const [box, width] = useWidth();
  const [drag, setDrag] = useState<{ first: number; last: number } | null>(null);

  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const { bins, from, to } = binsOf(histogram, Math.floor((right - MARGIN.left) / BAR_PIXELS));
  const x = logScale(from, to, MARGIN.left, right, 56);
  // Counts are logarithmic too, or one stall among a million calls would have no bar.
  const tallest = Math.max(10, ...bins.map(({ calls }) => calls));
  const y = logScale(1, tallest, bottom - 14, MARGIN.top, 24);

  const [dragLeft, dragRight] = drag ? [drag.first, drag.last].sort((a, b) => a - b) : [];
  const isPicked = (bin: Bin) =>
    dragLeft !== undefined && dragRight !== undefined
      ? x(bin.right) >= dragLeft && x(bin.left) <= dragRight
      : picked !== null && bin.high >= picked.low && bin.low <= picked.high;

  const pointerX = (event: PointerEvent) =>
    event.clientX - event.currentTarget.getBoundingClientRect().left;
  const drop = () => {
    if (!drag) return;
    const chosen = bins.filter(isPicked);
    const [first, last] = [chosen[0], chosen.at(-1)];
    onPick(first && last ? { low: first.low, high: last.high } : null);
    setDrag(null);
  };

  const quantiles = [
    { name: 'median', at: x(amount(histogram, 'p50') ?? from) },
    { name: 'p99', at: x(amount(histogram, 'p99') ?? from) },
  ];
  return (
    <div ref={box} className="chart">
      {width > 0 && (
        <svg
          className="histogram"
          role="img"
          aria-label="Histogram of durations"
          width={width}
          height={HEIGHT}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            setDrag({ first: pointerX(event), last: pointerX(event) });
          }}
          onPointerMove={(event) => {
            if (drag) setDrag({ ...drag, last: pointerX(event) });
          }}
          onPointerUp={drop}
          onPointerCancel={() => setDrag(null)}
        >
          <Axes
            width={width}
            height={HEIGHT}
            across={x.ticks.map((tick) => ({ at: x(tick), label: plain(format(tick)) }))}
            up={y.ticks.map((tick) => ({ at: y(tick), label: plain(formatNumber(tick)) }))}
          />
          {dragLeft !== undefined && dragRight !== undefined && (
            <rect className="brush" x={dragLeft} width={dragRight - dragLeft} height={bottom} />
          )}
          {bins.map((bin) => (
            <rect
              key={bin.low}
              className={`column ${isPicked(bin) ? 'picked' : ''}`}
              x={x(bin.left)}
              y={y(bin.calls)}
              width={Math.max(1, x(bin.right) - x(bin.left) - 1)}
              height={bottom - y(bin.calls)}
            >
              <title>{`${countOf(bin.calls, 'call')}, ${format(bin.low)} to ${format(bin.high)}`}</title>
            </rect>
          ))}
          {quantiles.map(({ name, at }, index) => (
            <g key={name} className="quantile">
              <line x1={at} x2={at} y1={4} y2={bottom} />
              <text x={at + (index ? 5 : -5)} y={12} textAnchor={index ? 'start' : 'end'}>
                {name}
              </text>
            </g>
          ))}
        </svg>
      )}
    </div>
  );
}
