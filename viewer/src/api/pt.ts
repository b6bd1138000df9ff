// SPDX-License-Identifier: MIT
// What only a call from Intel PT has.
import type { Call } from './types';

/** The number of the call's control-flow path, or 0 if it has none. */
export function pathOf(call: Call): number {
  return Number(call.args.find(({ type }) => type === 'path')?.value ?? 0);
}
