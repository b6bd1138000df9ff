// SPDX-License-Identifier: MIT
// The shapes of the answers of `why` and `diff`.
import type { Amounts } from './types';

export interface Suspect extends Amounts<'duration'> {
  id: string;
  name: string;
  text: string | null;
  summary: string | null;
}

export interface Why {
  slow_calls: number;
  headline: string;
  findings: { kind: string; name: string; summary: string }[];
  trends: { name: string; summary: string }[];
  culprit_calls: number;
  victim_calls: number;
  culprits: Suspect[];
  victims: Suspect[];
  not_measured: string[];
}

export type Verdict =
  'regression' | 'improvement' | 'unchanged' | 'not_enough_evidence' | 'changed' | 'added' | 'gone';

export interface Metric {
  name: string;
  kind: 'count' | 'time' | 'rate' | 'counter';
  before: number | null;
  after: number | null;
  /** These three are fractions: 0.1 is 10% more. */
  change: number | null;
  low: number | null;
  high: number | null;
  verdict: Verdict | null;
}

export interface ZoneChange extends Amounts<'threshold'> {
  name: string;
  verdict: Verdict;
  summary: string;
  stall: 'gone' | 'new' | null;
  metrics: Metric[];
}

export interface Origin {
  path: string[];
  before_self: number;
  after_self: number;
  change_self: number;
  share: number | null;
}

export interface Diff {
  headline: string;
  confidence: number;
  zones: ZoneChange[];
  origins: Origin[];
  notes: string[];
  intel_pt?: object | null;
}
