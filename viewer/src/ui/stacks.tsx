// SPDX-License-Identifier: MIT
// Call stacks in a table: one line, which opens to show every frame.
import { Fragment } from 'react';
import type { StackFrame } from '../api/types';
import { formatSource } from '../quantities';

function frameName(frame: StackFrame): string {
  return frame.function ? frame.function : frame.address;
}

function framePlace(frame: StackFrame): string {
  return formatSource(frame.file ? frame : { file: frame.module, line: null });
}

export function Frames({ frames }: { frames: StackFrame[] }) {
  return (
    <>
      {frames.map((frame, index) => (
        <div key={index} className="line mono" title={frame.file || frame.module}>
          <span className="spacer">{frameName(frame)}</span>
          <span className="muted">{framePlace(frame)}</span>
        </div>
      ))}
    </>
  );
}

export function Stack({ frames }: { frames: StackFrame[] }) {
  return (
    <details className="frames">
      <summary className="mono">
        {frames.map((frame, index) => (
          <Fragment key={index}>
            {index > 0 && ' ‹ '}
            {frameName(frame)}
            {/* Stacks often differ in nothing but their lines. */}
            {frame.line ? <span className="muted">:{frame.line}</span> : null}
          </Fragment>
        ))}
      </summary>
      <Frames frames={frames} />
    </details>
  );
}
