// SPDX-License-Identifier: MIT
// The rows of the timeline as the reader has folded them, with the selected call brought into sight.
import { useEffect, useMemo, useRef } from 'react';
import type { Call } from '../api/types';
import { amend, useRoute } from '../state/route';
import { useTrace } from '../state/trace';
import { type Layout, bandOf, layOut, parseToggled, revealing } from './layout';

function write(toggled: ReadonlySet<string>): void {
  amend({ toggled: toggled.size > 0 ? [...toggled].join(',') : null });
}

export function useFolds(
  scroller: HTMLElement | undefined,
  call: Call | null,
): { layout: Layout; toggle: (key: string) => void } {
  const { catalog } = useTrace();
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
  return { layout, toggle };
}
