// SPDX-License-Identifier: MIT
// The rows of the timeline as the reader has folded them, with the selected call brought into sight.
import { useCallback, useEffect, useMemo, useRef, useState } from 'react';
import type { Call } from '../api/answers';
import { amend, useRoute } from '../state/route';
import { useTrace } from '../state/trace';
import { type Layout, bandOf, layOut, parseToggled, revealing } from './layout';
import type { Tile } from './tiles';

function write(toggled: ReadonlySet<string>): void {
  amend({ toggled: toggled.size > 0 ? [...toggled].join(',') : null });
}

/** Only its tiles tell how deep a thread's sampled stacks are, so `fit` makes room for each. */
function useDepths() {
  const given = useTrace().catalog;
  const [seen, setSeen] = useState<ReadonlyMap<string, number>>(new Map());
  const fit = useCallback((tile: Tile) => {
    setSeen((old) => {
      const deeper = [...tile.runs]
        .map(([id, runs]) => [id, (runs.at(-1)?.depth ?? 0) + 1] as const)
        .filter(([id, depths]) => depths > (old.get(id) ?? 1));
      return deeper.length > 0 ? new Map([...old, ...deeper]) : old;
    });
  }, []);
  const catalog = useMemo(() => {
    const tracks = given.tracks.map((track) => {
      const depths = seen.get(track.id) ?? 0;
      return depths > track.depths ? { ...track, depths } : track;
    });
    return { ...given, tracks };
  }, [given, seen]);
  return { catalog, fit };
}

export function useFolds(
  scroller: HTMLElement | undefined,
  call: Pick<Call, 'id' | 'track_id' | 'depth'> | null,
): { layout: Layout; toggle: (key: string) => void; fit: (tile: Tile) => void } {
  const { catalog, fit } = useDepths();
  const { settings } = useRoute();
  const toggled = useMemo(() => parseToggled(settings.toggled), [settings.toggled]);
  const layout = useMemo(() => layOut(catalog, toggled), [catalog, toggled]);

  const revealed = useRef<string>();
  useEffect(() => {
    if (!call) revealed.current = undefined;
    if (!call || !scroller || revealed.current === call.id) return;
    const band = bandOf(layout, call.track_id, call.depth);
    if (!band) {
      const unfolded = revealing(catalog, toggled, call.track_id, call.depth);
      if ([...unfolded].join() !== [...toggled].join()) write(unfolded);
      return;
    }
    revealed.current = call.id;
    const { scrollTop, clientHeight } = scroller;
    if (band.top < scrollTop || band.top + band.height > scrollTop + clientHeight)
      scroller.scrollTo({ top: band.top - clientHeight / 2 });
  }, [call, scroller, layout, catalog, toggled]);

  const toggle = (key: string) => {
    const next = new Set(toggled);
    if (!next.delete(key)) next.add(key);
    write(next);
  };
  return { layout, toggle, fit };
}
