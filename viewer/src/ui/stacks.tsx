// SPDX-License-Identifier: MIT
// Call stacks in one line of a table.
import type { StackFrame } from '../api/types';
import { formatSource } from '../quantities';
import type { Column } from './Table';

export function frameName(frame: StackFrame): string {
  return frame.function ? frame.function : frame.address;
}

export function framePlace(frame: StackFrame): string {
  return formatSource(frame.file ? frame : { file: frame.module, line: null });
}

export function stackColumn<Row extends { frames: StackFrame[] }>(): Column<Row> {
  const brief = ({ frames }: Row) => frames.map(frameName).join(' ‹ ');
  const full = ({ frames }: Row) =>
    frames.map((frame) => `${frameName(frame)}  ${framePlace(frame)}`).join('\n');
  return {
    title: 'Call stack',
    value: brief,
    show: (row) => (
      <span className="mono" title={full(row)}>
        {brief(row)}
      </span>
    ),
    wide: true,
  };
}
