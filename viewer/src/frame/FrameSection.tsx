// SPDX-License-Identifier: MIT
// In the panel of a selected frame: how it did against its budget, and where its time went.
import type { FrameDetail } from '../api/answers';
import { amount } from '../api/types';
import { formatCount } from '../quantities';
import { toCallId } from '../state/places';
import { hrefFor } from '../state/route';
import { useAmountFormat, useTraceQuery } from '../state/trace';
import { Swatch } from '../ui/ZoneLink';

const ZONES_SHOWN = 8;
const WAITS_SHOWN = 3;
const NOTABLE_SHARE = 0.05;

export function Verdict({ frame }: { frame: FrameDetail }) {
  const format = useAmountFormat();
  const budget = amount(frame, 'budget');
  if (budget === null || !frame.call.complete) return null;
  const over = (amount(frame, 'duration') ?? 0) - budget;
  return (
    <p className={frame.missed ? 'warning' : 'muted'}>
      {format(Math.abs(over))} {frame.missed ? 'over' : 'under'} its budget of {format(budget)}
    </p>
  );
}

export function FrameSection({ id }: { id: string }) {
  const format = useAmountFormat();
  const frame = useTraceQuery<FrameDetail>('frame', { call: id }).data;
  if (!frame) return null;
  const notable = NOTABLE_SHARE * (amount(frame, 'duration') ?? 0);
  return (
    <section aria-label="Frame">
      <h3>
        Frame {frame.number} <a href={hrefFor({ page: 'frame' })}>Open its page</a>
      </h3>
      <Verdict frame={frame} />
      {frame.zones.slice(0, ZONES_SHOWN).map((zone) => (
        <a key={zone.name} className="line" href={hrefFor(toCallId(zone.longest_id))}>
          <span className="spacer">
            <Swatch name={zone.name} />
            {zone.name}{' '}
            {zone.calls > 1 && <span className="muted">× {formatCount(zone.calls)}</span>}
          </span>
          {(amount(zone, 'extra') ?? 0) > notable && (
            <span className="badge bad" title="More than in the frames around it">
              +{format(amount(zone, 'extra'))}
            </span>
          )}
          {format(amount(zone, 'time'))}
        </a>
      ))}
      {frame.waits.slice(0, WAITS_SHOWN).map((wait) => (
        <a key={wait.id} className="line" href={hrefFor(toCallId(wait.id))}>
          <span className="spacer muted">
            waited on {wait.object}
            {wait.waker && ` for ${wait.waker}`}
          </span>
          {format(amount(wait, 'time'))}
        </a>
      ))}
    </section>
  );
}
