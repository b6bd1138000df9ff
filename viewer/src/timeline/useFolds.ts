// SPDX-License-Identifier: MIT
// The rows of the timeline as the reader has folded them, with the selected call brought into sight.
import { useEffect, useMemo, useRef, useState } from 'react';
import type { Call } from '../api/answers';
import { amend, useRoute } from '../state/route';
import { isRevisited } from '../state/scroll';
import { useTrace } from '../state/trace';
import { sampledTracks } from '../ui/kinds';
import { type Layout, type StackDepths, bandOf, layOut, parseToggled, revealing } from './layout';
import { LOOKS } from './looks';
import type { Tile } from './tiles';

function write(toggled: ReadonlySet<string>): void {
  amend({ toggled: toggled.size > 0 ? [...toggled].join(',') : null });
}

/** A level of sampled stacks gets room once it fills this share of a tile. */
const NOTABLE_SHARE = 0.01;

/** Lanes only ever grow, so that rows do not jump back and forth. */
function deepened(old: StackDepths, tile: Tile, isSampled: (id: string) => boolean): StackDepths {
  const notable = NOTABLE_SHARE * Number(tile.to - tile.from);
  const grown = [...tile.tracks.values()].flatMap(({ id, length }) => {
    const runs = isSampled(id) ? (tile.runs.get(id) ?? []) : [];
    const filled = runs.filter(
      ({ first, stop }) =>
        length.subarray(first, stop).reduce((sum, each) => sum + each) >= notable,
    );
    const known = old.get(id) ?? { depths: 1, usualLevels: 1 };
    const depths = Math.max(known.depths, runs.length);
    const usualLevels = Math.max(
      known.usualLevels,
      Math.min(filled.length, LOOKS.stacks.usualLevels),
    );
    const isSame = depths === known.depths && usualLevels === known.usualLevels;
    return isSame ? [] : [[id, { depths, usualLevels }] as const];
  });
  return grown.length > 0 ? new Map([...old, ...grown]) : old;
}

export function useFolds(
  scroller: HTMLElement | undefined,
  call: Pick<Call, 'id' | 'track_id' | 'depth'> | null,
): { layout: Layout; toggle: (key: string) => void; fit: (tile: Tile) => void } {
  const { catalog } = useTrace();
  const [stacks, setStacks] = useState<StackDepths>(new Map());
  const fit = (tile: Tile) => {
    const sampled = new Set(sampledTracks(catalog).map(({ id }) => id));
    setStacks((old) => deepened(old, tile, (id) => sampled.has(id)));
  };
  const { settings } = useRoute();
  const toggled = useMemo(() => parseToggled(settings.toggled), [settings.toggled]);
  const byThread = settings.fibers === 'thread';
  const layout = useMemo(
    () => layOut(catalog, toggled, stacks, byThread),
    [catalog, toggled, stacks, byThread],
  );

  const revealed = useRef<string>();
  // After a reload or Back, the selection that the reader folded or scrolled away stays so.
  const selection = [settings.call, settings.hop].join();
  const leftAlone = useRef(isRevisited('tracks') ? selection : null);
  useEffect(() => {
    if (leftAlone.current === selection) return;
    leftAlone.current = null;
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
  }, [selection, call, scroller, layout, catalog, toggled]);

  const toggle = (key: string) => {
    const next = new Set(toggled);
    if (!next.delete(key)) next.add(key);
    write(next);
  };
  return { layout, toggle, fit };
}
