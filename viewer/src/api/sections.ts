// SPDX-License-Identifier: MIT
// The shapes of the answers about locks, memory and the profiler's own cost.
import type { StackFrame } from './types';

export interface WaitShare {
  waits: number;
  wait_ns: number;
  max_wait_ns: number;
  longest_wait_id: string;
}

export interface Lock {
  name: string;
  waits: number;
  wait_ns: number;
  p99_wait_ns: number | null;
  max_wait_ns: number | null;
  holds: number;
  hold_ns: number;
  max_hold_ns: number | null;
  failed_tries: number;
  timeouts: number;
  unfinished_waits: number;
  /** Retention has dropped some of the waits that `holders` and `stacks` would count. */
  partial: boolean;
  holders: (WaitShare & { zone: string | null; known: boolean })[];
  stacks: (WaitShare & { frames: StackFrame[] })[];
}

export interface Locks {
  /** It was recorded with --locks. */
  locks_interposed: boolean;
  locks: Lock[];
}

export interface MemoryUse {
  allocations: number;
  allocated_bytes: number;
  never_freed: number;
  never_freed_bytes: number;
}

export interface Pool extends MemoryUse {
  name: string;
  process_id: string | null;
  live_bytes: number | null;
  peak_bytes: number | null;
}

export interface Memory {
  memory: {
    /** It was recorded with --memory. */
    interposed: boolean;
    final: boolean;
    has_gaps: boolean;
    partial: boolean;
    pools: Pool[];
    zones: (MemoryUse & { zone: string | null; pool: string })[];
    stacks: (MemoryUse & { frames: StackFrame[]; pool: string })[];
    resident: { process_id: string | null; last_bytes: number | null; peak_bytes: number | null }[];
  };
}

export interface Cost {
  process_id: string | null;
  name: string;
  events: number | null;
  markup_ns: number | null;
  sender_cpu_ns: number | null;
  buffer_wait_ns: number | null;
  sent_bytes: number | null;
  peak_fill_percent: number | null;
}

export interface Overhead {
  overhead: Cost[];
}
