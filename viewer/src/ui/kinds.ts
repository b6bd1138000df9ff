// SPDX-License-Identifier: MIT
// The kinds of span, as the trace describes them.
import type { Catalog, Kind, Track } from '../api/answers';
import { useTrace } from '../state/trace';

/** Those that `why` explains. */
export const EXPLAINED_KINDS = ['zone', 'async', 'frame'];

export function useKind(name: string): Kind | undefined {
  return useTrace().catalog.kinds.find((kind) => kind.name === name);
}

export function sampledTracks({ kinds, tracks }: Catalog): Track[] {
  const sampled = kinds.flatMap((kind) => (kind.sampled ? [kind.name] : []));
  return tracks.filter(({ kind, spans }) => spans > 0 && sampled.includes(kind));
}

export function useHasSamples(): boolean {
  return sampledTracks(useTrace().catalog).length > 0;
}

export function hasDuration(kind: Kind | undefined): boolean {
  return kind?.shape === 'nested' || kind?.shape === 'flat';
}

/** "Lock wait" for lock_wait. */
export function kindTitle(name: string): string {
  const words = name === 'async' ? 'async span' : name.replaceAll('_', ' ');
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function hasZones({ tracks }: Catalog): boolean {
  return tracks.some(({ kind, spans }) => kind === 'zone' && spans > 0);
}
