// SPDX-License-Identifier: MIT
// The colouring that the URL asks for, with the statistics that it needs.
import { useMemo } from 'react';
import { type Stats, amount } from '../api/types';
import { useRoute } from '../state/route';
import { useTraceQuery } from '../state/trace';
import type { Colouring } from './colouring';

export const COUNTER_PREFIX = 'counter:';

export function useColouring(): Colouring {
  const { colour } = useRoute().settings;
  const stats = useTraceQuery<Stats>(colour === 'slowness' ? 'stats' : null).data;
  return useMemo(() => {
    if (colour?.startsWith(COUNTER_PREFIX))
      return { by: 'counter', counter: colour.slice(COUNTER_PREFIX.length) };
    if (colour !== 'slowness') return { by: 'zone' };
    const medians = new Map<string, number>();
    for (const row of stats?.rows ?? []) {
      const median = amount(row, 'p50');
      if (median !== null) medians.set(row.name, median);
    }
    return { by: 'slowness', medians };
  }, [colour, stats]);
}
