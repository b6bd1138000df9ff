// SPDX-License-Identifier: MIT
// Arranges a trace's tracks into rows: processes, their groups, and a row for each thread or plot.
import { type Catalog, type Kind, type Track, threadName } from '../api/types';
import { countOf } from '../quantities';

/** One track's band within a row. */
export interface Lane {
  track: Track;
  top: number;
  levelHeight: number;
  levels: number;
}

export interface Row {
  key: string;
  role: 'process' | 'group' | 'track';
  label: string;
  note: string;
  indent: number;
  top: number;
  height: number;
  lanes: Lane[];
  /** Null if the row does not fold. */
  folded: boolean | null;
  /** Deep levels that are left out until the reader asks for them. */
  hiddenLevels: number;
}

export interface Layout {
  rows: Row[];
  height: number;
}

export const LABELS_WIDTH = 190;
const HEADING_HEIGHT = 24;
const ROW_PADDING = 3;
const LEAST_ROW_HEIGHT = 26;
const SELF_GROUP = 'perfzone';
const MEMORY_GROUP = 'memory';

const SHAPES: Record<Kind, { levelHeight: number; usualLevels: number }> = {
  thread_state: { levelHeight: 6, usualLevels: 1 },
  message: { levelHeight: 14, usualLevels: 1 },
  zone: { levelHeight: 18, usualLevels: 16 },
  lock_hold: { levelHeight: 5, usualLevels: 2 },
  lock_wait: { levelHeight: 16, usualLevels: 1 },
  gap: { levelHeight: 0, usualLevels: 1 },
  frame: { levelHeight: 30, usualLevels: 1 },
  async: { levelHeight: 16, usualLevels: 3 },
  plot: { levelHeight: 38, usualLevels: 1 },
  allocation: { levelHeight: 9, usualLevels: 4 },
};
const THREAD_LANES: Kind[] = ['thread_state', 'message', 'zone', 'lock_hold', 'lock_wait', 'gap'];

/** Puts "worker 9" before "worker 10". */
function byLabel(tracks: Track[]): Track[] {
  const keyOf = (track: Track) =>
    labelOf(track)[0]
      .toLowerCase()
      .replace(/\d+/g, (digits) => digits.padStart(20, '0'));
  return tracks
    .map((track) => ({ track, key: keyOf(track) }))
    .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key))
    .map(({ track }) => track);
}

function grouped<Key>(tracks: Track[], keyOf: (track: Track) => Key): Map<Key, Track[]> {
  const groups = new Map<Key, Track[]>();
  for (const track of tracks) {
    const group = groups.get(keyOf(track));
    if (group) group.push(track);
    else groups.set(keyOf(track), [track]);
  }
  return groups;
}

/** Groups are told apart by their first letter, since users may name theirs anything. */
function groupKey(track: Track): string {
  const name = track.group_name ?? '';
  if (track.kind === 'frame') return 'a';
  if (track.kind === 'zone') return name ? `c${name}` : 'b';
  if (track.kind === 'async') return 'd';
  if (track.kind === 'allocation' || name === MEMORY_GROUP) return 'fMemory';
  return name === SELF_GROUP ? 'gProfiler' : `e${name ? name : 'Plots'}`;
}

/** False if all there is are the plots that every recording gets. */
export function hasOwnData({ tracks }: Catalog): boolean {
  const isAutomatic = ({ kind, group_name, name }: Track) =>
    kind === 'plot' &&
    (group_name === SELF_GROUP || (group_name === MEMORY_GROUP && name === 'resident bytes'));
  return tracks.some((track) => track.depths > 0 && !isAutomatic(track));
}

function labelOf(track: Track): [label: string, note: string] {
  if (track.kind === 'zone')
    return [threadName(track), track.name && track.tid ? String(track.tid) : ''];
  if (track.kind === 'async') return ['Async spans', ''];
  if (track.kind === 'frame') return [track.name === 'frame' ? 'Frames' : (track.name ?? ''), ''];
  return [track.name ?? '', track.kind === 'allocation' ? 'allocations' : ''];
}

/** Reads the keys of rows as the URL has them. */
export function parseToggled(text: string | undefined): Set<string> {
  return new Set(text?.split(','));
}

export function allLevelsKey(rowKey: string): string {
  return `${rowKey}+`;
}

function processKey(track: Track): string {
  return `p${track.process_id ?? ''}`;
}

function headingKey(track: Track): string {
  return `${processKey(track)}${groupKey(track)}`.replaceAll(',', ' ');
}

class Builder {
  readonly rows: Row[] = [];
  height = 0;

  constructor(
    private readonly toggled: ReadonlySet<string>,
    private readonly ofThread: Map<string | null, Track[]>,
    private readonly processGaps: Map<string | null, Track[]>,
  ) {}

  /** Returns whether what is under the heading shows. */
  addHeading(row: Pick<Row, 'key' | 'role' | 'label' | 'note' | 'indent'>, folds = false): boolean {
    const folded = this.toggled.has(row.key) !== folds;
    const top = this.height;
    this.rows.push({ ...row, top, height: HEADING_HEIGHT, lanes: [], folded, hiddenLevels: 0 });
    this.height += HEADING_HEIGHT;
    return !folded;
  }

  addTrack(main: Track, indent: number): void {
    const key = `t${main.id}`;
    const folds = main.kind === 'zone' || main.kind === 'async';
    const folded = folds && this.toggled.has(key);
    // A pause belongs to no one thread, so it shows on all of the process.
    const pauses = this.processGaps.get(main.process_id) ?? [];
    const own = [...(this.ofThread.get(main.id) ?? []), ...pauses];
    const tracks =
      main.kind === 'zone'
        ? THREAD_LANES.flatMap((kind) => own.filter((t) => t.kind === kind && t.depths > 0))
        : [main];

    const lanes: Lane[] = [];
    let bottom = this.height + ROW_PADDING;
    let hiddenLevels = 0;
    for (const track of tracks) {
      const { levelHeight, usualLevels } = SHAPES[track.kind];
      let levels = Math.max(1, Math.min(track.depths, folded ? 1 : usualLevels));
      if (track === main && folds && !folded) {
        if (this.toggled.has(allLevelsKey(key))) levels = Math.max(1, track.depths);
        hiddenLevels = Math.max(0, track.depths - levels);
      }
      lanes.push({ track, top: bottom, levelHeight, levels });
      bottom += levels * levelHeight;
    }

    const [label, note] = labelOf(main);
    const top = this.height;
    const height = Math.max(LEAST_ROW_HEIGHT, bottom + ROW_PADDING - top);
    const place = { key, indent, top, height, lanes, hiddenLevels };
    this.rows.push({ ...place, role: 'track', label, note, folded: folds ? folded : null });
    this.height += height;
  }

  addGroups(tracks: Track[], indent: number): void {
    // Within a sort of group, they keep the order in which the program made them.
    const groups = [...grouped(tracks, groupKey)].sort(
      ([a], [b]) => a.charCodeAt(0) - b.charCodeAt(0),
    );
    for (const [key, members] of groups) {
      const [first] = members;
      const label = key.slice(1);
      if (first && label) {
        const note = countOf(members.length, first.kind === 'zone' ? 'thread' : 'track');
        const heading = { key: headingKey(first), role: 'group', label, note, indent } as const;
        if (!this.addHeading(heading, first.group_name === SELF_GROUP && first.kind === 'plot'))
          continue;
      }
      for (const track of label ? byLabel(members) : members)
        this.addTrack(track, indent + (label ? 1 : 0));
    }
  }
}

export function layOut(catalog: Catalog, toggled: ReadonlySet<string>): Layout {
  const ofThread = grouped(catalog.tracks, (track) => track.thread_id);
  const gaps = ofThread.get(null)?.filter(({ kind }) => kind === 'gap') ?? [];
  const builder = new Builder(
    toggled,
    ofThread,
    grouped(gaps, (track) => track.process_id),
  );
  const shown = catalog.tracks.filter((track) =>
    track.kind === 'zone'
      ? ofThread.get(track.id)?.some(({ depths }) => depths > 0)
      : !THREAD_LANES.includes(track.kind) && track.depths > 0,
  );

  const byProcess = grouped(shown, processKey);
  const processes = new Map(catalog.processes.map((process) => [`p${process.id}`, process]));
  for (const [key, tracks] of byProcess) {
    const process = processes.get(key);
    const label = process?.name ? process.name : 'Process';
    const note = process?.pid ? `pid ${process.pid}` : '';
    if (byProcess.size === 1) builder.addGroups(tracks, 0);
    else if (builder.addHeading({ key, role: 'process', label, note, indent: 0 }))
      builder.addGroups(tracks, 1);
  }
  return { rows: builder.rows, height: builder.height };
}

/** The folds with which a level of a track is in sight. */
export function revealing(
  catalog: Catalog,
  toggled: ReadonlySet<string>,
  trackId: string,
  depth: number,
): Set<string> {
  const result = new Set(toggled);
  const track = catalog.tracks.find(({ id }) => id === trackId);
  const main = catalog.tracks.find(({ id }) => id === track?.thread_id) ?? track;
  if (!main) return result;
  for (const key of [processKey(main), headingKey(main), `t${main.id}`]) result.delete(key);
  if (main.kind === 'plot' && main.group_name === SELF_GROUP) result.add(headingKey(main));
  if (track === main && depth >= SHAPES[main.kind].usualLevels)
    result.add(allLevelsKey(`t${main.id}`));
  return result;
}

export function rowsBetween({ rows }: Layout, top: number, bottom: number): Row[] {
  return rows.filter((row) => row.top < bottom && row.top + row.height > top);
}

/** The level at which a box is drawn, or -1. Only zones and async spans hide their deep levels. */
export function levelOf(lane: Lane, depth: number): number {
  if (depth < lane.levels) return depth;
  return lane.track.kind === 'zone' || lane.track.kind === 'async' ? -1 : depth % lane.levels;
}

/** The band in which a span of a track is drawn, if it is not folded away. */
export function bandOf(
  layout: Layout,
  trackId: string,
  depth: number,
): { top: number; height: number } | null {
  for (const row of layout.rows) {
    const lane = row.lanes.find(({ track }) => track.id === trackId);
    if (!lane) continue;
    if (lane.track.kind === 'gap') return row;
    const level = levelOf(lane, depth);
    if (level < 0) return null;
    return { top: lane.top + level * lane.levelHeight, height: lane.levelHeight };
  }
  return null;
}
