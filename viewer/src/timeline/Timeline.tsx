// SPDX-License-Identifier: MIT
// The timeline's toolbar, labels and canvases.
import { useLayoutEffect, useMemo, useRef, useState } from 'react';
import type { Call, CallDetail, PathStep } from '../api/answers';
import type { Overview } from '../api/types';
import { formatInstant } from '../quantities';
import { amend, go, useRoute } from '../state/route';
import { useKeptScroll } from '../state/scroll';
import { useTheme } from '../state/theme';
import { useTrace, useTraceQuery } from '../state/trace';
import { useKeys } from '../state/useKeys';
import { type TimeRange, parseRange, rangeOf, rangeText, wholeTrace } from '../time/viewport';
import { hasZones, sampledTracks } from '../ui/kinds';
import { Notice } from '../ui/Notice';
import { type Hover, listenForGestures } from './gestures';
import { LABELS_WIDTH, hasOwnData } from './layout';
import { RowLabels } from './RowLabels';
import { type Content, Scene, type Status } from './scene';
import { Toolbar } from './Toolbar';
import { Tooltip } from './Tooltip';
import { useColouring } from './useColouring';
import { useFolds } from './useFolds';
import { useLinkedView } from './useLinkedView';

const LABELS = { width: LABELS_WIDTH };
const OVERVIEW_CELLS = 400;
const OVERVIEW_EVERY_MS = 500;

interface Props {
  selected: CallDetail | null;
  /** A call is selected, though it may not have been read yet. */
  selecting: boolean;
  hops: PathStep[];
  matches: Call[];
}

function sameStatus(a: Status, b: Status): boolean {
  return (
    a.base === b.base && a.error === b.error && a.extent === b.extent && a.detailed === b.detailed
  );
}

export function Timeline({ selected, selecting, hops, matches }: Props) {
  const { session, catalog } = useTrace();
  const { settings } = useRoute();
  const [scene, setScene] = useState<Scene | null>(null);
  const [hover, setHover] = useState<Hover | null>(null);
  const [status, setStatus] = useState<Status>({
    base: 0n,
    extent: null,
    detailed: true,
    error: null,
  });

  const call = selected?.call ?? null;
  const pickedHop = hops.find(({ start }) => start === settings.hop);
  const hopPlace = pickedHop && {
    id: pickedHop.start,
    track_id: pickedHop.thread_id ?? '',
    depth: 0,
  };
  const { layout, toggle, fit } = useFolds(scene?.elements.scroller, hopPlace ?? call);
  const range = useMemo(() => parseRange(settings.range), [settings.range]);
  const overviewKind = hasZones(catalog) ? null : sampledTracks(catalog)[0]?.kind;
  const content: Content = {
    session,
    saved: catalog.saved_windows,
    layout,
    range,
    selected,
    hops,
    pickedHop,
    matches,
    colouring: useColouring(),
    theme: useTheme(),
    overview: useTraceQuery<Overview>(
      'overview',
      { cells: OVERVIEW_CELLS, kind: overviewKind },
      OVERVIEW_EVERY_MS,
    ).data,
  };
  const moved = useLinkedView(scene, call, selecting);

  const latest = useRef({ content, moved, status, fit });
  useLayoutEffect(() => {
    latest.current = { content, moved, status, fit };
    scene?.show(content);
  });

  const overview = useRef<HTMLCanvasElement>(null);
  const ruler = useRef<HTMLCanvasElement>(null);
  const tracks = useRef<HTMLCanvasElement>(null);
  const scroller = useRef<HTMLDivElement>(null);
  useKeptScroll('tracks', scroller);
  useLayoutEffect(() => {
    if (!overview.current || !ruler.current || !tracks.current || !scroller.current)
      return undefined;
    const elements = {
      overview: overview.current,
      ruler: ruler.current,
      tracks: tracks.current,
      scroller: scroller.current,
    };
    const made = new Scene(elements, latest.current.content, {
      moved: () => {
        setHover(null);
        latest.current.moved();
      },
      loaded: (tile) => latest.current.fit(tile),
      painted: (next) => {
        if (!sameStatus(next, latest.current.status)) setStatus(next);
      },
    });
    const listening = new AbortController();
    const actions = {
      hover: setHover,
      select: (id: string | null) => {
        // A selected call would slide out of a view that follows.
        if (id !== null && made.camera.following) made.camera.panBy(0);
        amend({ call: id, hop: null });
      },
      selectRange: (picked: TimeRange | null) => amend({ range: picked && rangeText(picked) }),
      jump: (shown: TimeRange) => {
        made.camera.show(shown);
        go({ view: rangeText(rangeOf(made.camera.view)), follow: null });
      },
      show: (shown: TimeRange) => {
        made.camera.show(shown);
        made.camera.panBy(0);
      },
    };
    listenForGestures(made, actions, listening.signal);
    setScene(made);
    return () => {
      listening.abort();
      made.close();
    };
  }, []);

  const showAll = () => go({ view: rangeText(wholeTrace(BigInt(session.end))), follow: null });
  const toggleFollowing = () => {
    if (!scene || session.state !== 'live') return;
    const { following, view } = scene.camera;
    if (following) go({ view: rangeText(rangeOf(view)), follow: null });
    else go({ view: null, follow: String(Math.round(view.span)) });
  };
  useKeys({
    0: showAll,
    l: toggleFollowing,
    escape: () => amend(settings.call ? { call: null } : { range: null }),
  });

  return (
    <section className="timeline" aria-label="Timeline">
      <Toolbar
        range={range}
        extent={status.extent}
        detailed={status.detailed}
        onShowAll={showAll}
        onFollow={toggleFollowing}
      />
      <div className="strip">
        <div className="corner" style={LABELS}>
          Overview
        </div>
        <canvas ref={overview} className="overview" />
      </div>
      <div className="strip">
        <div className="corner base" style={LABELS} title="The ruler counts from here">
          {status.base > 0n && formatInstant(session.unit, status.base)}
        </div>
        <canvas ref={ruler} className="ruler" title="Drag to select a range" />
      </div>
      <div ref={scroller} className="scroller">
        <div className="rows" style={{ height: layout.height }}>
          <div className="labels" style={LABELS}>
            {scene && (
              <RowLabels layout={layout} scroller={scene.elements.scroller} onToggle={toggle} />
            )}
          </div>
          <canvas ref={tracks} className="tracks" aria-busy="true" />
        </div>
      </div>
      {!hasOwnData(catalog) && (
        <Notice
          title={session.state === 'live' ? 'Waiting for the first zone' : 'Nothing was recorded'}
        >
          Mark code with <code>PZ_ZONE("name")</code>, or compile it with{' '}
          <code>-finstrument-functions</code>.
        </Notice>
      )}
      {status.error && <Notice title="The timeline cannot be drawn">{status.error}</Notice>}
      {hover && <Tooltip hover={hover} />}
    </section>
  );
}
