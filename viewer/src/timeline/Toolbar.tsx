// SPDX-License-Identifier: MIT
// The controls above the timeline.
import { useEffect, useState } from 'react';
import { type ApiError, asApiError, request, sessionPath } from '../api/client';
import { HEAT } from '../colours';
import { RangeChip } from '../ui/ScopeBar';
import { counterTitle, formatCounter } from '../quantities';
import { amend, hrefFor, useRoute } from '../state/route';
import { useTheme } from '../state/theme';
import { useTrace } from '../state/trace';
import type { TimeRange } from '../time/viewport';
import { Icon } from '../ui/Icon';
import { hasZones } from '../ui/kinds';
import { type Extent, SLOWNESS_STEPS } from './colouring';
import { COUNTER_PREFIX, useColouringCounter } from './useColouring';

function RecordingButton() {
  const { session } = useTrace();
  const { id, paused } = session;
  const [refusal, setRefusal] = useState<ApiError | null>(null);
  // News of the session means that the server is back.
  useEffect(() => setRefusal((old) => (old?.passing ? null : old)), [session]);
  const send = () => {
    request(sessionPath(id, paused ? 'resume' : 'pause'), { method: 'POST' }).then(
      () => setRefusal(null),
      (error: unknown) => setRefusal(asApiError(error)),
    );
  };
  return (
    <>
      <button className="button" onClick={send} title="This holds for everyone who is watching">
        <Icon name={paused ? 'record' : 'pause'} />
        {paused ? 'Resume recording' : 'Pause recording'}
      </button>
      {refusal && <span className="bad">{refusal.message}</span>}
    </>
  );
}

function Legend({ ends: [cool, hot] }: { ends: [string, string] }) {
  return (
    <span className="legend">
      {cool}
      <span className="ramp">
        {HEAT[useTheme()].map((colour) => (
          <span key={colour} style={{ background: colour }} />
        ))}
      </span>
      {hot}
    </span>
  );
}

function ColourChoice({ extent, detailed }: Pick<Props, 'extent' | 'detailed'>) {
  const { colour = '' } = useRoute().settings;
  const { catalog } = useTrace();
  const counters = catalog.counters.flatMap(({ name, problem }) => (problem ? [] : [name]));
  const { ipc } = catalog;
  if (ipc && counters.includes(ipc.instructions) && counters.includes(ipc.cycles))
    counters.push('ipc');
  const counter = useColouringCounter();
  const format = (value: number) => formatCounter(counter ?? '', value);
  return (
    <>
      {colour === 'slowness' && (
        <Legend ends={['usual', `${SLOWNESS_STEPS.at(-1) ?? 0}× the median`]} />
      )}
      {counter !== null && !detailed && (
        <span className="legend">Zoom in to colour every call</span>
      )}
      {extent && (
        <Legend
          ends={
            counter === 'ipc'
              ? [format(extent.high), format(extent.low)]
              : [format(extent.low), format(extent.high)]
          }
        />
      )}
      <label className="labelled">
        Colour by
        <select
          value={colour}
          onChange={({ target }) => amend({ colour: target.value ? target.value : null })}
        >
          <option value="">zone</option>
          <option value="slowness">slowness</option>
          {counters.map((name) => (
            <option key={name} value={COUNTER_PREFIX + name}>
              {counterTitle(name)}
            </option>
          ))}
        </select>
      </label>
    </>
  );
}

function FibersChoice() {
  const { fibers = '' } = useRoute().settings;
  if (!useTrace().catalog.tracks.some(({ kind }) => kind === 'fiber_run')) return null;
  return (
    <label className="labelled">
      Fibers
      <select
        value={fibers}
        onChange={({ target }) => amend({ fibers: target.value ? target.value : null })}
      >
        <option value="">by fiber</option>
        <option value="thread">by thread</option>
      </select>
    </label>
  );
}

interface Props {
  range: TimeRange | null;
  extent: Extent | null;
  detailed: boolean;
  onShowAll: () => void;
  onFollow: () => void;
}

export function Toolbar({ range, extent, detailed, onShowAll, onFollow }: Props) {
  const { session, catalog } = useTrace();
  const following = useRoute().settings.follow !== undefined;
  return (
    <div className="toolbar">
      {hasZones(catalog) && (
        <a
          className="button primary"
          href={hrefFor({ page: 'stall' })}
          title="Go to the longest slow call of the zone that loses most time to slow calls"
        >
          <Icon name="stall" />
          {range ? 'Worst stall in the range' : 'Worst stall'}
        </a>
      )}
      <button className="button" title="Show the whole trace (0)" onClick={onShowAll}>
        <Icon name="fit" />
        Show all
      </button>
      {session.state === 'live' && (
        <button
          className="button"
          title="Keep the newest events in view (L)"
          aria-pressed={following}
          onClick={onFollow}
        >
          <Icon name="follow" />
          Follow
        </button>
      )}
      {session.can_pause && <RecordingButton />}
      {range && (
        <>
          <RangeChip range={range} />
          <a href={hrefFor({ page: 'statistics' })}>Statistics of this range</a>
        </>
      )}
      <span className="spacer" />
      <FibersChoice />
      <ColourChoice extent={extent} detailed={detailed} />
    </div>
  );
}
