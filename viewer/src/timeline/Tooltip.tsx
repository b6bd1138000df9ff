// SPDX-License-Identifier: MIT
// What the box under the pointer stands for.
import { INCOMPLETE, UNFINISHED } from '../api/types';
import { countOf, counterTitle, formatCount, formatCounter, formatSize } from '../quantities';
import { useAmountFormat } from '../state/trace';
import { KIND_NAMES } from '../ui/kinds';
import type { Hover } from './gestures';
import type { Hit } from './hit';
import { gapText } from './paint/marks';
import { formatPlotValue } from './paint/plot';
import { useColouringCounter } from './useColouring';

const OFFSET = 14;

function linesOf(
  { track, boxes, index }: Hit,
  format: (value: number | null) => string,
  counter: string | null,
): string[] {
  const count = boxes.count[index] ?? 1;
  const flags = boxes.flags[index] ?? 0;
  const longest = format(boxes.longest[index] ?? null);
  const [low, high] = [boxes.low?.[index] ?? null, boxes.high?.[index] ?? null];

  if (track.kind === 'plot') {
    const value = formatPlotValue(track, high);
    if (low === high) return [value];
    return [`${formatPlotValue(track, low)} to ${value}`, countOf(count, 'point')];
  }
  if (track.kind === 'gap') return [gapText(boxes, index), longest];
  if (track.kind === 'message') return count > 1 ? [countOf(count, 'message')] : [];

  const lines = [longest];
  if (flags & INCOMPLETE)
    lines[0] = `${longest} so far: ${flags & UNFINISHED ? 'unfinished' : 'an end is not known'}`;
  if (count > 1) {
    const busy = format(boxes.busy[index] ?? null);
    lines.push(`The longest of ${formatCount(count)} here, which take ${busy} in all`);
  } else if (track.kind === 'allocation') lines.push(formatSize(high));
  const value = boxes.counter?.[index] ?? null;
  if (counter !== null && value !== null)
    lines.push(`${counterTitle(counter)}: ${formatCounter(counter, value)}`);
  if (track.kind === 'lock_wait') lines.push('Click to see who held the lock');
  return lines;
}

export function Tooltip({ hover: { hit, clientX, clientY } }: { hover: Hover }) {
  const lines = linesOf(hit, useAmountFormat(), useColouringCounter());
  const text = hit.boxes.text?.[hit.index];
  const { kind } = hit.track;
  const place = {
    ...(clientX < innerWidth * 0.7
      ? { left: clientX + OFFSET }
      : { right: innerWidth - clientX + OFFSET }),
    ...(clientY < innerHeight * 0.8
      ? { top: clientY + OFFSET }
      : { bottom: innerHeight - clientY + OFFSET }),
  };
  return (
    <div className="tooltip" role="tooltip" style={place}>
      <div>
        <strong>{kind === 'message' && text ? text : hit.name}</strong>{' '}
        {kind !== 'zone' && <span className="muted">{KIND_NAMES[kind].toLowerCase()}</span>}
      </div>
      {(kind === 'zone' || kind === 'async') && text && <div className="mono">{text}</div>}
      {lines.map((line, index) => (
        <div key={index} className={index > 0 ? 'muted' : ''}>
          {line}
        </div>
      ))}
    </div>
  );
}
