// SPDX-License-Identifier: MIT
// The plainer sections of a call's panel. Each is left out when it has nothing to say.
import type { ReactNode } from 'react';
import type { Call, CallDetail } from '../api/answers';
import { amount } from '../api/types';
import { formatCount, formatIpc, formatPercent } from '../quantities';
import { toCall, toCallId } from '../state/places';
import { hrefFor } from '../state/route';
import { useAmountFormat, useTrace } from '../state/trace';
import { Frames } from '../ui/stacks';
import { Swatch } from '../ui/ZoneLink';

interface Props {
  detail: CallDetail;
}

/** Other sections show what these refer to. */
const HIDDEN_TYPES = ['path', 'stack'];
const REFERENCES = ['span', 'site', 'track'];

const STATES = {
  running: 'Running',
  blocked: 'Blocked',
  preempted: 'Pre-empted',
  suspended: 'Suspended',
  unknown: 'Not recorded',
} as const;

const RARE_STATES = ['suspended', 'unknown'];

export function Fact({ name, children }: { name: ReactNode; children: ReactNode }) {
  return (
    <div className="fact">
      <span>{name}</span>
      <span>{children}</span>
    </div>
  );
}

/** Whether a format such as %c or %.1f shows other than the number itself. */
function isRespelt(type: string, text: string, value: number): boolean {
  const isNumber = ['int', 'uint', 'double'].includes(type) && Number.isFinite(value);
  return isNumber && Number(text) !== value;
}

export function Arguments({ call }: { call: Call }) {
  const shown = call.args.filter(
    ({ type, value }) =>
      !HIDDEN_TYPES.includes(type) && (!REFERENCES.includes(type) || Number(value) > 0),
  );
  if (shown.length === 0) return null;
  return (
    <section aria-label="Arguments">
      <h3>Arguments</h3>
      {shown.map(({ name, type, value, text }, index) => (
        <Fact key={index} name={name}>
          {type === 'span' ? (
            <a href={hrefFor(toCallId(String(value)))}>show</a>
          ) : (
            <span className="mono">
              {text}
              {isRespelt(type, text, Number(value)) && <span className="muted"> ({value})</span>}
            </span>
          )}
        </Fact>
      ))}
    </section>
  );
}

export function TimeSplit({ detail: { call, time } }: Props) {
  const format = useAmountFormat();
  const whole = amount(call, 'duration');
  if (!whole || call.kind !== 'zone' || call.duration_ns === null) return null;
  const parts = (Object.keys(STATES) as (keyof typeof STATES)[])
    .map((state) => ({ state, length: amount(time, state) }))
    .filter(({ state, length }) => length !== null && (length > 0 || !RARE_STATES.includes(state)));
  const recorded = parts.some(({ state, length }) => state !== 'unknown' && length);

  return (
    <section aria-label="Thread state">
      <h3>Thread state</h3>
      {recorded ? (
        <>
          <div className="split">
            {parts.map(({ state, length }) => (
              <span key={state} className={state} style={{ flexGrow: (length ?? 0) / whole }} />
            ))}
          </div>
          {parts.map(({ state, length }) => (
            <div key={state} className="line">
              <span className="spacer">
                <span className={`swatch ${state}`} />
                {STATES[state]}
              </span>
              {format(length)}
              <span className="share">{formatPercent((length ?? 0) / whole)}</span>
            </div>
          ))}
        </>
      ) : (
        <p className="muted">Not recorded for this call.</p>
      )}
    </section>
  );
}

export function Children({ detail: { call, children, partial } }: Props) {
  const format = useAmountFormat();
  if (children.length === 0) return null;
  const whole = amount(call, 'duration') ?? 0;
  return (
    <section aria-label="Children">
      <h3>Children{partial && ' (some of them)'}</h3>
      {children.slice(0, 50).map((child, index) => (
        <a
          key={index}
          className="line"
          href={child.longest_id ? hrefFor(toCallId(child.longest_id)) : undefined}
          title={child.count > 1 ? 'Go to the longest' : undefined}
        >
          <span className="spacer">
            <Swatch name={child.name} />
            {child.name}{' '}
            {child.count > 1 && <span className="muted">× {formatCount(child.count)}</span>}
          </span>
          {format(amount(child, 'total'))}
          <span className="share">{formatPercent((amount(child, 'total') ?? 0) / whole)}</span>
        </a>
      ))}
    </section>
  );
}

export function Counters({ detail: { call, ipc } }: Props) {
  const pair = useTrace().catalog.ipc;
  if (call.counters.length === 0) return null;
  const isEstimate = call.counters.some(
    ({ name, estimated }) => estimated && (name === pair?.instructions || name === pair?.cycles),
  );
  return (
    <section aria-label="Counters">
      <h3>Counters</h3>
      {call.counters.map(({ name, value, estimated }) => (
        <Fact key={name} name={name}>
          {value === null ? 'not measured' : formatCount(value)}
          {estimated && <span className="muted"> estimated</span>}
        </Fact>
      ))}
      {ipc !== null && (
        <Fact name="IPC">
          {formatIpc(ipc)}
          {isEstimate && <span className="muted"> estimated</span>}
        </Fact>
      )}
    </section>
  );
}

export function Callers({ detail: { ancestors } }: Props) {
  const format = useAmountFormat();
  if (ancestors.length === 0) return null;
  return (
    <section aria-label="Enclosing zones">
      <h3>Enclosing zones</h3>
      {[...ancestors].reverse().map((call) => (
        <a key={call.id} className="line" href={hrefFor(toCall(call))} title={call.text}>
          <span className="spacer">
            <Swatch name={call.name} />
            {call.name} <span className="muted">{call.text}</span>
          </span>
          {format(amount(call, 'duration'))}
        </a>
      ))}
    </section>
  );
}

export function Origin({ detail: { site, stack } }: Props) {
  return (
    <>
      {site.file && (
        <section aria-label="Source">
          <h3>Source</h3>
          <p className="mono">
            {site.function}{' '}
            <span className="muted">{site.line ? `${site.file}:${site.line}` : site.file}</span>
          </p>
        </section>
      )}
      {stack.length > 0 && (
        <section aria-label="Call stack">
          <h3>Call stack</h3>
          <Frames frames={stack} />
        </section>
      )}
    </>
  );
}
