// SPDX-License-Identifier: MIT
// The API's types as the page uses them. `viewer/run lint` generates answers.d.ts from the server's
// own descriptions; it is imported only for types, so a build does not need it.
import type * as Api from './answers';

export type {
  ArgumentGroups,
  FlameNode,
  Call,
  CallList,
  Histogram,
  StackFrame,
  Stats,
  Lack,
  Scatter,
  ServerInfo,
  Site,
  Track,
  ValueGroup,
} from './answers';

export type Unit = Session['unit'];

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

type Known<Row> = { [Member in keyof Row]: NonNullable<Row[Member]> };

/** One whose trace can be opened. */
export type Session = Known<Omit<Api.SessionRow, 'started' | 'problem'>> &
  Pick<Api.SessionRow, 'started'> & { problem: null };

export type UnreadableSession = Known<Pick<Api.SessionRow, 'id' | 'problem'>>;

export interface SessionList extends Omit<Api.SessionList, 'sessions'> {
  sessions: (Session | UnreadableSession)[];
}

export const SESSIONS_AT_A_TIME = 200;
export const NEWEST_SESSIONS = `sessions?limit=${SESSIONS_AT_A_TIME}`;

/** `perfzone view` with one trace has no use for a list. */
export function onlySession(
  server: Api.ServerInfo | null,
  list: SessionList | null,
): string | null {
  const [first] = list?.sessions ?? [];
  return server?.mode === 'view' && first?.problem === null && list?.all_count === 1
    ? first.id
    : null;
}

export function threadName(thread: Api.Track): string {
  return thread.name ? thread.name : `thread ${thread.tid}`;
}

export type Catalog = Api.Catalog & { session: Session };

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
  /** Present if some boxes are cut from the spans of other tracks. */
  longest_track?: number[];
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
  sites: { id: number; name: string; colour?: number }[];
  tracks: TrackBoxes<number[]>[];
}

export interface Overview {
  from: string;
  to: string;
  calls: number[];
  busy: number[];
  longest: number[];
}

/** Every answer about a trace lists the ways in which it falls short. */
export interface Covered {
  lacks?: Api.Lack[];
  coverage?: Api.Coverage;
}
