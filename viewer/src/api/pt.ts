// SPDX-License-Identifier: MIT
// The shapes of the answers about Intel PT traces.
import type { Call } from './types';

export interface Place {
  address: string;
  text: string;
  file: string | null;
  line: number | null;
  source: string | null;
}

export interface Spread {
  min: number;
  mean: number;
  max: number;
}

export interface Path {
  path: number;
  calls: number;
  instructions: Spread;
  cycles: Spread | null;
  slowest_call_id: string;
  callers: { name: string; calls: number }[];
  loops: (Place & { trips: Spread })[];
  parts_at: (Place & { taken: boolean | null }) | null;
}

export interface Paths {
  calls: number;
  incomplete_calls: number;
  other_calls: number;
  paths: Path[];
}

export interface Instruction extends Place {
  branch: string | null;
  /** These two are means over the calls on the path. */
  runs: number;
  cycles: number | null;
  is_parting: boolean;
}

export interface Disassembly {
  function: string;
  module: string;
  path: number;
  path_calls: number;
  cycles_from: 'cyc' | 'mtc' | null;
  instructions: Instruction[];
}

/** The number of the call's control-flow path, or 0 if it has none. */
export function pathOf(call: Call): number {
  return Number(call.args.find(({ type }) => type === 'path')?.value ?? 0);
}
