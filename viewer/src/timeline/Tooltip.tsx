// SPDX-License-Identifier: MIT
// What the box under the pointer stands for.
import { INCOMPLETE, UNFINISHED } from '../api/types';
import { countOf, counterTitle, formatCount, formatCounter } from '../quantities';
import { useAmountFormat } from '../state/trace';
import { kindTitle } from '../ui/kinds';
import type { Hover } from './gestures';
import type { Hit } from './hit';
import { gapText, pointText } from './paint/marks';
import { formatValue } from './paint/plot';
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

  if (track.look === 'plot') {
    const value = formatValue(track, high, true);
    if (low === high) return [value];
    return [`${formatValue(track, low, true)} to ${value}`, countOf(count, 'point')];
  }
  if (track.look === 'overlay') return [gapText(boxes, index), longest];
  if (track.look === 'stacks') return ['On the stack in the samples here'];
  if (track.look === 'marks') return count > 1 ? [`One of ${formatCount(count)} here`] : [];

  const lines = [longest];
  if (flags & UNFINISHED) lines[0] = `${longest} so far: unfinished`;
  else if (flags & INCOMPLETE) lines[0] = `${longest} drawn, but incomplete: an end is not known`;
  if (count > 1) {
    const busy = format(boxes.busy[index] ?? null);
    lines.push(`The longest of ${formatCount(count)} here, which take ${busy} in all`);
  } else if (high !== null) lines.push(formatValue(track, high, false));
  const value = boxes.counter?.[index] ?? null;
  if (counter !== null && value !== null)
    lines.push(`${counterTitle(counter)}: ${formatCounter(counter, value)}`);
  if (track.look === 'contention') lines.push('Click to see who held the lock');
  return lines;
}

export function Tooltip({ hover: { hit, clientX, clientY } }: { hover: Hover }) {
  const lines = linesOf(hit, useAmountFormat(), useColouringCounter());
  const text = hit.boxes.text?.[hit.index];
  const { kind, look } = hit.track;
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
        <strong>{look === 'marks' ? pointText(hit.track, hit.name, text) : hit.name}</strong>{' '}
        {kind !== 'zone' && <span className="muted">{kindTitle(kind).toLowerCase()}</span>}
      </div>
      {['calls', 'boxes', 'waits'].includes(look) && text && <div className="mono">{text}</div>}
      {lines.map((line, index) => (
        <div key={index} className={index > 0 ? 'muted' : ''}>
          {line}
        </div>
      ))}
    </div>
  );
}
