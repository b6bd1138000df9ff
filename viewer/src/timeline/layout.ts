// SPDX-License-Identifier: MIT
// Arranges a trace's tracks into rows: processes, their groups, and a row for each thread or plot.
import type { Catalog, Kind, Track } from '../api/answers';
import { threadName } from '../api/types';
import { countOf } from '../quantities';
import { kindTitle } from '../ui/kinds';
import { LOOKS, type Look, hidesLevels, lookOf } from './looks';

/** A track, with how it is drawn. */
export interface Drawn extends Track {
  look: Look;
  described: Kind;
  usualLevels: number;
}

/** By track: how deep its sampled stacks are, which only its tiles tell. */
export type StackDepths = ReadonlyMap<string, Pick<Drawn, 'depths' | 'usualLevels'>>;

/** One track's band within a row. */
export interface Lane {
  track: Drawn;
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
  /** Deep levels that are left out unless the reader has asked for `allLevels`. */
  deepLevels: number;
  allLevels: boolean;
}

export interface Layout {
  rows: Row[];
  height: number;
  /** Fibers have no rows, and their zones are drawn on the threads that ran them. */
  byThread: boolean;
}

export const LABELS_WIDTH = 190;
const HEADING_HEIGHT = 24;
const ROW_PADDING = 3;
const LEAST_ROW_HEIGHT = 26;
const BUTTON_HEIGHT = 16;
const SELF_GROUP = 'perfzone';
const MEMORY_GROUP = 'memory';
const FIBERS_KEY = 'dFibers';

const LANE_ORDER = Object.keys(LOOKS);

function drawnTracks({ kinds, tracks }: Catalog, stacks?: StackDepths, byThread = false): Drawn[] {
  const byName = new Map(kinds.map((kind) => [kind.name, kind]));
  const isFiber = ({ kind, owner }: Track) => kind === 'zone' && owner === 'fiber';
  const fiberDepths = tracks.filter(isFiber).reduce((most, row) => Math.max(most, row.depths), 0);
  return tracks.flatMap((track) => {
    const described = byName.get(track.kind);
    const own = described && lookOf(described);
    if (!own || (byThread && isFiber(track))) return [];
    const look: Look = byThread && own === 'runs' ? 'runsWithCalls' : own;
    const depths = track.depths + (look === 'runsWithCalls' ? fiberDepths : 0);
    const { usualLevels } = LOOKS[look];
    return [{ ...track, look, described, depths, usualLevels, ...stacks?.get(track.id) }];
  });
}

function isThread(track: Track): boolean {
  return track.id === track.thread_id;
}

/** Puts "worker 9" before "worker 10". */
function byLabel(tracks: Drawn[]): Drawn[] {
  const keyOf = (track: Drawn) =>
    labelOf(track)[0]
      .toLowerCase()
      .replace(/\d+/g, (digits) => digits.padStart(20, '0'));
  return tracks
    .map((track) => ({ track, key: keyOf(track) }))
    .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key))
    .map(({ track }) => track);
}

function grouped<Key>(tracks: Drawn[], keyOf: (track: Drawn) => Key): Map<Key, Drawn[]> {
  const groups = new Map<Key, Drawn[]>();
  for (const track of tracks) {
    const group = groups.get(keyOf(track));
    if (group) group.push(track);
    else groups.set(keyOf(track), [track]);
  }
  return groups;
}

/** Groups are told apart by their first letter, since users may name theirs anything. */
function groupKey(track: Drawn): string {
  const name = track.group_name;
  if (track.look === 'bars') return 'a';
  if (isThread(track) && track.owner === 'fiber') return FIBERS_KEY;
  if (isThread(track)) return name ? `c${name}` : 'b';
  if (track.look === 'slivers' || name === MEMORY_GROUP) return 'fMemory';
  if (track.look !== 'plot') return `d${name}`;
  return name === SELF_GROUP ? 'gProfiler' : `e${name ? name : 'Plots'}`;
}

/** False if all there is are the plots and thread states that every recording gets. */
export function hasOwnData({ tracks }: Catalog): boolean {
  const isAutomatic = ({ kind, group_name, name }: Track) =>
    kind === 'thread_state' ||
    (kind === 'plot' &&
      (group_name === SELF_GROUP || (group_name === MEMORY_GROUP && name === 'resident bytes')));
  return tracks.some((track) => track.depths > 0 && !isAutomatic(track));
}

function labelOf(track: Drawn): [label: string, note: string] {
  if (isThread(track)) return [threadName(track), track.name && track.tid ? String(track.tid) : ''];
  const title = `${kindTitle(track.kind)}s`;
  if (!track.name || (track.name === track.kind && track.look !== 'plot')) return [title, ''];
  return [track.name, track.look === 'plot' || track.look === 'bars' ? '' : title.toLowerCase()];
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

function headingKey(track: Drawn): string {
  return `${processKey(track)}${groupKey(track)}`.replaceAll(',', ' ');
}

class Builder {
  readonly rows: Row[] = [];
  height = 0;

  constructor(
    private readonly toggled: ReadonlySet<string>,
    private readonly ofThread: Map<string | null, Drawn[]>,
    private readonly overlays: Map<string | null, Drawn[]>,
  ) {}

  /** Returns whether what is under the heading shows. */
  addHeading(row: Pick<Row, 'key' | 'role' | 'label' | 'note' | 'indent'>, folds = false): boolean {
    const folded = this.toggled.has(row.key) !== folds;
    const top = this.height;
    const empty = { lanes: [], deepLevels: 0, allLevels: false };
    this.rows.push({ ...row, ...empty, top, height: HEADING_HEIGHT, folded });
    this.height += HEADING_HEIGHT;
    return !folded;
  }

  /** A pause belongs to no one thread, so it shows on all of the process. */
  private lanesOf(thread: Drawn): Drawn[] {
    return [
      ...(this.ofThread.get(thread.id) ?? []),
      ...(this.overlays.get(thread.process_id) ?? []),
    ]
      .filter(({ depths }) => depths > 0)
      .sort((a, b) => LANE_ORDER.indexOf(a.look) - LANE_ORDER.indexOf(b.look));
  }

  addTrack(main: Drawn, indent: number): void {
    const key = `t${main.id}`;
    const folds = hidesLevels(main.look);
    const folded = folds && this.toggled.has(key);
    const allLevels = this.toggled.has(allLevelsKey(key));

    const lanes: Lane[] = [];
    let bottom = this.height + ROW_PADDING;
    let deepLevels = 0;
    for (const track of isThread(main) ? this.lanesOf(main) : [main]) {
      const { levelHeight } = LOOKS[track.look];
      const { usualLevels } = track;
      const deep = hidesLevels(track.look) && !folded ? Math.max(0, track.depths - usualLevels) : 0;
      const levels = Math.min(track.depths, folded ? 1 : usualLevels) + (allLevels ? deep : 0);
      lanes.push({ track, top: bottom, levelHeight, levels });
      deepLevels += deep;
      bottom += levels * levelHeight;
    }

    const [label, note] = labelOf(main);
    const top = this.height;
    const height = Math.max(
      LEAST_ROW_HEIGHT + (deepLevels > 0 ? BUTTON_HEIGHT : 0),
      bottom + ROW_PADDING - top,
    );
    const place = { key, indent, top, height, lanes, deepLevels, allLevels };
    this.rows.push({ ...place, role: 'track', label, note, folded: folds ? folded : null });
    this.height += height;
  }

  addGroups(tracks: Drawn[], indent: number): void {
    // Threads of no group have the order 0. Equals stay in the order in which the program made them.
    const sortOf = (key: string) => (key.startsWith('c') ? 'b' : key).charCodeAt(0);
    const groups = [...grouped(tracks, groupKey)].sort(
      ([a, [first]], [b, [second]]) =>
        sortOf(a) - sortOf(b) ||
        (first?.group_order ?? 0) - (second?.group_order ?? 0) ||
        a.charCodeAt(0) - b.charCodeAt(0),
    );
    for (const [key, members] of groups) {
      const [first] = members;
      const label = key.slice(1);
      if (first && label) {
        const note = countOf(
          members.length,
          key === FIBERS_KEY ? 'row' : isThread(first) ? 'thread' : 'track',
        );
        const heading = { key: headingKey(first), role: 'group', label, note, indent } as const;
        if (!this.addHeading(heading, first.group_name === SELF_GROUP && first.look === 'plot'))
          continue;
      }
      for (const track of label ? byLabel(members) : members)
        this.addTrack(track, indent + (label ? 1 : 0));
    }
  }
}

export function layOut(
  catalog: Catalog,
  toggled: ReadonlySet<string>,
  stacks?: StackDepths,
  byThread = false,
): Layout {
  const drawn = drawnTracks(catalog, stacks, byThread);
  const ofThread = grouped(drawn, (track) => track.thread_id);
  const overlays = ofThread.get(null)?.filter(({ look }) => look === 'overlay') ?? [];
  const builder = new Builder(
    toggled,
    ofThread,
    grouped(overlays, (track) => track.process_id),
  );
  const shown = drawn.filter((track) =>
    isThread(track)
      ? ofThread.get(track.id)?.some(({ depths }) => depths > 0)
      : track.thread_id === null && track.look !== 'overlay' && track.depths > 0,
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
  return { rows: builder.rows, height: builder.height, byThread };
}

/** The folds with which a level of a track is in sight. */
export function revealing(
  catalog: Catalog,
  toggled: ReadonlySet<string>,
  trackId: string,
  depth: number,
): Set<string> {
  const result = new Set(toggled);
  const drawn = drawnTracks(catalog);
  const track = drawn.find(({ id }) => id === trackId);
  const main = drawn.find(({ id }) => id === track?.thread_id) ?? track;
  if (!track || !main) return result;
  for (const key of [processKey(main), headingKey(main), `t${main.id}`]) result.delete(key);
  if (main.look === 'plot' && main.group_name === SELF_GROUP) result.add(headingKey(main));
  if (hidesLevels(track.look) && depth >= track.usualLevels)
    result.add(allLevelsKey(`t${main.id}`));
  return result;
}

export function rowsBetween({ rows }: Layout, top: number, bottom: number): Row[] {
  return rows.filter((row) => row.top < bottom && row.top + row.height > top);
}

/** The level at which a box is drawn, or -1. */
export function levelOf(lane: Lane, depth: number): number {
  if (depth < lane.levels) return depth;
  return hidesLevels(lane.track.look) ? -1 : depth % lane.levels;
}

/** The band in which a span of a track is drawn, if it is not folded away. */
export function bandOf(
  layout: Layout,
  trackId: string,
  depth: number,
): { top: number; height: number } | null {
  for (const row of layout.rows) {
    const lane = row.lanes.find(({ track }) => track.id === trackId);
    // A thread may have samples and waits but no zones.
    if (!lane && row.key === `t${trackId}`) return row;
    if (!lane) continue;
    if (lane.track.look === 'overlay' || lane.track.look === 'stacks') return row;
    const level = levelOf(lane, depth);
    if (level < 0) return null;
    return { top: lane.top + level * lane.levelHeight, height: lane.levelHeight };
  }
  return null;
}
