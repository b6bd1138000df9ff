// SPDX-License-Identifier: MIT
// The control-flow path of a call from Intel PT, in the call's panel.
import { pathOf } from '../api/pt';
import type { Call } from '../api/types';
import { hrefFor } from '../state/route';

export function PathSection({ call }: { call: Call }) {
  const path = pathOf(call);
  if (path === 0) return null;
  return (
    <section aria-label="Control flow">
      <h3>Control flow</h3>
      <div className="line">
        <span className="spacer">
          Path {path} {path === 1 && <span className="muted">the commonest</span>}
        </span>
        <a className="button" href={hrefFor({ page: 'code' })}>
          Paths and disassembly
        </a>
      </div>
    </section>
  );
}
