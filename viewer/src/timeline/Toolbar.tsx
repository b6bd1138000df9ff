// SPDX-License-Identifier: MIT
// The controls above the timeline.
import { useState } from 'react';
import { asApiError, request, sessionPath } from '../api/client';
import { HEAT } from '../colours';
import { RangeChip } from '../pages/ScopeBar';
import { formatNumber } from '../quantities';
import { amend, hrefFor, useRoute } from '../state/route';
import { useTheme } from '../state/theme';
import { useTrace } from '../state/trace';
import type { TimeRange } from '../time/viewport';
import { Icon } from '../ui/Icon';
import { type Extent, SLOWNESS_STEPS } from './colouring';
import { COUNTER_PREFIX } from './useColouring';

function RecordingButton() {
  const { id, paused } = useTrace().session;
  const [refusal, setRefusal] = useState('');
  const send = () => {
    request(sessionPath(id, paused ? 'resume' : 'pause'), { method: 'POST' }).then(
      () => setRefusal(''),
      (error: unknown) => setRefusal(asApiError(error).message),
    );
  };
  return (
    <>
      <button className="button" onClick={send} title="This holds for everyone who is watching">
        <Icon name={paused ? 'record' : 'pause'} />
        {paused ? 'Resume recording' : 'Pause recording'}
      </button>
      {refusal && <span className="bad">{refusal}</span>}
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

function ColourChoice({ extent }: { extent: Extent | null }) {
  const { colour = '' } = useRoute().settings;
  const counters = useTrace().catalog.counters.flatMap(({ name, problem }) =>
    problem ? [] : [name],
  );
  if (counters.includes('instructions') && counters.includes('cycles')) counters.push('ipc');
  const [low, high] = [formatNumber(extent?.low ?? null), formatNumber(extent?.high ?? null)];
  return (
    <>
      {colour === 'slowness' && (
        <Legend ends={['usual', `${SLOWNESS_STEPS.at(-1) ?? 0}× the median`]} />
      )}
      {extent && <Legend ends={colour === `${COUNTER_PREFIX}ipc` ? [high, low] : [low, high]} />}
      <label className="labelled">
        Colour by
        <select
          value={colour}
          onChange={({ target }) => {
            amend({ colour: target.value ? target.value : null });
            target.blur();
          }}
        >
          <option value="">zone</option>
          <option value="slowness">slowness</option>
          {counters.map((name) => (
            <option key={name} value={COUNTER_PREFIX + name}>
              {name === 'ipc' ? 'IPC' : name}
            </option>
          ))}
        </select>
      </label>
    </>
  );
}

interface Props {
  range: TimeRange | null;
  extent: Extent | null;
  onShowAll: () => void;
  onFollow: () => void;
}

export function Toolbar({ range, extent, onShowAll, onFollow }: Props) {
  const { session } = useTrace();
  const following = useRoute().settings.follow !== undefined;
  return (
    <div className="toolbar">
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
      <ColourChoice extent={extent} />
    </div>
  );
}
