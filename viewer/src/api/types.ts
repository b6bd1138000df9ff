// SPDX-License-Identifier: MIT
// The shapes of sessions, calls and statistics, as docs/http-api.md gives them.

export type Unit = 'nanoseconds' | 'instructions';

export type Kind =
  | 'zone'
  | 'lock_wait'
  | 'lock_hold'
  | 'thread_state'
  | 'message'
  | 'gap'
  | 'allocation'
  | 'plot'
  | 'frame'
  | 'async';

/** Members that are named for the trace's unit; read them with amount(). */
export type Amounts<Stem extends string> = Partial<
  Record<`${Stem}_ns` | `${Stem}_instructions`, number | null>
>;

export function amount<Stem extends string>(
  holder: NoInfer<Amounts<Stem>>,
  stem: Stem,
): number | null {
  const members = holder as Record<string, number | null | undefined>;
  return members[`${stem}_ns`] ?? members[`${stem}_instructions`] ?? null;
}

export interface Session {
  id: string;
  app: string;
  build: string;
  host: string;
  command: string;
  state: 'live' | 'ended' | 'lost';
  started: string | null;
  unit: Unit;
  end: string;
  detail_from: string | null;
  commit: string;
  zones: number;
  lost_events: number;
  disk_bytes: number;
  can_pause: boolean;
  paused: boolean;
  problem: null;
}

export interface UnreadableSession {
  id: string;
  problem: string;
}

export interface SessionList {
  sessions: (Session | UnreadableSession)[];
}

export interface ServerInfo {
  perfzone: string;
  mode: 'serve' | 'view';
  intake_problem: string | null;
}

/** `perfzone view` with one trace has no use for a list. */
export function onlySession(server: ServerInfo | null, list: SessionList | null): string | null {
  const [first, second] = list?.sessions ?? [];
  return server?.mode === 'view' && first?.problem === null && !second ? first.id : null;
}

export interface Track {
  id: string;
  kind: Kind;
  process_id: string | null;
  thread_id: string | null;
  tid: number | null;
  name: string | null;
  group_name: string | null;
  spans: number;
  depths: number;
}

export function threadName(thread: Track): string {
  return thread.name ? thread.name : `thread ${thread.tid ?? thread.id}`;
}

export interface Catalog {
  session: Session;
  processes: { id: string; pid: number | null; name: string | null }[];
  tracks: Track[];
  counters: { name: string; problem: string | null }[];
  /** The names of the counters whose ratio is IPC. */
  ipc: { instructions: string; cycles: string } | null;
  notices: string[];
  problems: string[];
}

export const BOX_COLUMNS = [
  'start',
  'length',
  'depth',
  'count',
  'busy',
  'site_id',
  'flags',
  'longest_id',
  'longest_offset',
  'longest',
] as const;

type BoxColumn = (typeof BOX_COLUMNS)[number];

/** A column for each field, and an entry for each box. */
export type TrackBoxes<Column = Float64Array> = Record<BoxColumn, Column> & {
  id: string;
  id_base: string;
  text?: (string | null)[];
  counter?: (number | null)[];
  low?: (number | null)[];
  high?: (number | null)[];
  last?: (number | null)[];
  before?: number | null;
};

export const INCOMPLETE = 1;
export const UNFINISHED = 2;

export interface TimelineAnswer {
  from: string;
  to: string;
  details_complete: boolean;
  sites: { id: number; name: string }[];
  tracks: TrackBoxes<number[]>[];
}

export interface Overview {
  from: string;
  to: string;
  calls: number[];
  busy: number[];
  longest: number[];
}

/** One way in which an answer falls short. Every answer about a trace has a list of them. */
export interface Lack {
  cause: string;
  message: string;
  trace: string;
}

export interface Covered {
  lacks?: Lack[];
  coverage?: { from: string; to: string; widened: boolean };
}

export interface Source {
  function: string | null;
  file: string | null;
  line: number | null;
}

export interface StackFrame extends Source {
  module: string | null;
  address: string;
}

export interface Site extends Source {
  id: string;
  name: string;
  group_name: string | null;
}

export interface StatsRow
  extends Source, Amounts<'total' | 'self' | 'min' | 'max' | 'p50' | 'p99'> {
  name: string;
  site_id: string;
  group_name: string | null;
  count: number;
  incomplete: number;
  counters: { name: string; calls: number; total: number | null; estimated_calls: number }[];
}

export interface Stats extends Covered {
  rows: StatsRow[];
  row_count: number;
}

export interface GroupRow extends Amounts<'total' | 'self'> {
  name: string;
  count: number;
  counters: { name: string; self: number | null }[];
}

export interface FlameNode extends Amounts<'total' | 'self'> {
  name: string;
  parent: number | null;
  depth: number;
  count: number;
}

export interface Histogram
  extends Covered, Amounts<'total' | 'self' | 'min' | 'max' | 'p50' | 'p90' | 'p99' | 'p999'> {
  count: number;
  low: number[];
  high: number[];
  calls: number[];
  sites: Site[];
  arguments: { name: string; type: string }[];
  counters: string[];
}

export interface Scatter {
  x_type: 'time' | 'number' | 'text';
  origin: string | null;
  x: (number | string | null)[];
  duration: number[];
  id: string[];
  slowest: number;
  count: number;
  sampled: boolean;
  partial: boolean;
}

export interface ValueGroup extends Amounts<'p50' | 'p99' | 'max'> {
  label: string;
  value: string | null;
  low: number | null;
  high: number | null;
  count: number;
  ratio: number | null;
  slower: boolean;
}

export interface ArgumentGroups {
  count: number;
  sample_count: number;
  partial: boolean;
  arguments: { name: string; other_count: number; groups: ValueGroup[] }[];
}

export interface Call extends Amounts<'duration' | 'self'> {
  id: string;
  track_id: string;
  thread_id: string | null;
  kind: Kind;
  name: string;
  depth: number;
  start: string;
  complete: boolean;
  unfinished: boolean;
  text: string | null;
  args: { name: string; type: string; value: string | number | null }[];
  counters: { name: string; value: number | null; estimated: boolean }[];
}

export interface CallList {
  calls: Call[];
  more: boolean;
  partial: boolean;
}

export interface SearchAnswer extends CallList {
  names: ({ name: string; kind: Kind; count: number } & Amounts<'total'>)[];
}

export interface Holder {
  thread_id: string;
  thread_name: string;
  zone_name: string | null;
  call: Call | null;
}

export interface CallDetail {
  call: Call;
  thread_name: string | null;
  site: Site;
  rank: ({ position: number; exact: boolean; count: number } & Amounts<'p50' | 'p99'>) | null;
  ancestors: Call[];
  children: ({ name: string; count: number; longest_id: string | null } & Amounts<'total'>)[];
  time: Amounts<'running' | 'blocked' | 'preempted' | 'unknown'> | null;
  ipc: number | null;
  stack: StackFrame[] | null;
  lock_waits: { call: Call; holder: Holder | null }[];
  holder: Holder | null;
  partial: boolean;
}
