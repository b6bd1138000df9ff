// SPDX-License-Identifier: MIT
// The names to the left of the tracks. Only those near the window are in the page.
import { useCallback, useSyncExternalStore } from 'react';
import { countOf } from '../quantities';
import { Icon } from '../ui/Icon';
import { type Layout, type Row, allLevelsKey, rowsBetween } from './layout';

const SCROLL_STEP = 400;
const INDENT = 12;

interface Props {
  layout: Layout;
  scroller: HTMLElement;
  onToggle: (key: string) => void;
}

function RowLabel({ row, onToggle }: { row: Row; onToggle: Props['onToggle'] }) {
  const text = (
    <>
      <span className="name">{row.label}</span>
      <span className="note">{row.note}</span>
    </>
  );
  return (
    <div
      className={`row-label ${row.role}`}
      style={{ top: row.top, height: row.height, paddingLeft: 4 + row.indent * INDENT }}
      title={row.label}
    >
      {row.folded === null ? (
        <div className="caption">{text}</div>
      ) : (
        <button className="caption" aria-expanded={!row.folded} onClick={() => onToggle(row.key)}>
          <Icon name="chevron" />
          {text}
        </button>
      )}
      {row.deepLevels > 0 && (
        <button className="deeper" onClick={() => onToggle(allLevelsKey(row.key))}>
          {row.allLevels ? 'Fewer levels' : countOf(row.deepLevels, 'more level')}
        </button>
      )}
    </div>
  );
}

export function RowLabels({ layout, scroller, onToggle }: Props) {
  const subscribe = useCallback(
    (listener: () => void) => {
      scroller.addEventListener('scroll', listener);
      return () => scroller.removeEventListener('scroll', listener);
    },
    [scroller],
  );
  const step = useSyncExternalStore(subscribe, () => Math.floor(scroller.scrollTop / SCROLL_STEP));
  const top = (step - 1) * SCROLL_STEP;
  const bottom = (step + 2) * SCROLL_STEP + Math.max(screen.height, innerHeight);
  return (
    <>
      {rowsBetween(layout, top, bottom).map((row) => (
        <RowLabel key={row.key} row={row} onToggle={onToggle} />
      ))}
    </>
  );
}
