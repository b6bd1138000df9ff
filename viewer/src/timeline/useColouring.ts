// SPDX-License-Identifier: MIT
// The colouring that the URL asks for, with the statistics that it needs.
import { useMemo } from 'react';
import { type Stats, amount } from '../api/types';
import { useRoute } from '../state/route';
import { useTraceQuery } from '../state/trace';
import type { Colouring } from './colouring';

export const COUNTER_PREFIX = 'counter:';

/** The counter that the timeline is coloured by, if any. */
export function useColouringCounter(): string | null {
  const { colour } = useRoute().settings;
  return colour?.startsWith(COUNTER_PREFIX) ? colour.slice(COUNTER_PREFIX.length) : null;
}

export function useColouring(): Colouring {
  const { colour } = useRoute().settings;
  const counter = useColouringCounter();
  const stats = useTraceQuery<Stats>(colour === 'slowness' ? 'stats' : null).data;
  return useMemo(() => {
    if (counter !== null) return { by: 'counter', counter };
    if (colour !== 'slowness') return { by: 'zone' };
    const medians = new Map<string, number>();
    for (const row of stats?.rows ?? []) {
      const median = amount(row, 'p50');
      if (median !== null) medians.set(row.name, median);
    }
    return { by: 'slowness', medians };
  }, [colour, counter, stats]);
}
