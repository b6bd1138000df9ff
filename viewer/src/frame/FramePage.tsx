// SPDX-License-Identifier: MIT
// One frame: why it was slow, its zones against those of its neighbours, and its waits.
import type { CriticalPath, FrameDetail, Why } from '../api/answers';
import { amount } from '../api/types';
import { CriticalPathSection } from '../call/CriticalPathSection';
import type { Described } from '../result/described';
import { Result } from '../result/Result';
import { toCall, toZone } from '../state/places';
import { go, hrefFor, useRoute } from '../state/route';
import { useTraceQuery } from '../state/trace';
import { useKeys } from '../state/useKeys';
import { Card } from '../ui/Card';
import { Answer, Notice } from '../ui/Notice';
import { Findings } from '../zone/WhyCard';
import { Verdict } from './FrameSection';

const SLOW_RATIO = 1.25;
const EVERY_MS = 15_000;

function Explanation({ frame }: { frame: FrameDetail }) {
  const call = frame.call.id;
  const duration = amount(frame, 'duration') ?? 0;
  const isSlow = frame.missed || duration > SLOW_RATIO * (amount(frame, 'usual') ?? Infinity);
  const asks = isSlow && frame.call.complete;
  const why = useTraceQuery<Why>(asks ? 'why' : null, { call }, EVERY_MS);
  const path = useTraceQuery<CriticalPath>('critical_path', { call }, EVERY_MS).data?.steps ?? [];
  return (
    <Card title={asks ? 'Why was it slow?' : 'Where its time went'}>
      <div className="prose">
        <Verdict frame={frame} />
        {asks && <Answer to={why}>{(answer) => <Findings why={answer} />}</Answer>}
        {!frame.call.complete && <p className="warning">An end of this frame is not known.</p>}
        {frame.call.complete && !isSlow && <p>It was not much slower than the frames around it.</p>}
        <CriticalPathSection path={path} />
      </div>
    </Card>
  );
}

function Frame({ frame }: { frame: FrameDetail }) {
  const { call, previous_id: previous, next_id: next } = frame;
  const described = { call: call.id, format: 'described' };
  const tables = useTraceQuery<{ result: Described }>('frame', described, EVERY_MS).data;
  const stepTo = (id: string | null) => (id ? () => go({ call: id, view: null }) : undefined);
  useKeys({ '[': stepTo(previous), ']': stepTo(next) });
  return (
    <>
      <div className="buttons">
        <h1>
          {frame.name} {frame.number}
        </h1>
        <span className="spacer" />
        <button className="button" title="[" disabled={!previous} onClick={stepTo(previous)}>
          Previous
        </button>
        <button className="button" title="]" disabled={!next} onClick={stepTo(next)}>
          Next
        </button>
        <a className="button" href={hrefFor(toCall(call))}>
          Show on the timeline
        </a>
        <a className="button" href={hrefFor(toZone(frame.name, 'frame'))}>
          All of this series
        </a>
      </div>
      {frame.partial && <Notice title="Only this frame's duration was kept, not its zones" />}
      <Explanation frame={frame} />
      {tables && <Result record={tables.result} />}
    </>
  );
}

export function FramePage() {
  const { call } = useRoute().settings;
  const query = useTraceQuery<FrameDetail>(call ? 'frame' : null, { call }, EVERY_MS);
  if (!call) return <Notice title="No frame is chosen">Click one on the timeline.</Notice>;
  return (
    <div className="page">
      <Answer to={query}>{(frame) => <Frame key={frame.call.id} frame={frame} />}</Answer>
    </div>
  );
}
