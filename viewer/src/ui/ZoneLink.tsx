// SPDX-License-Identifier: MIT
// A zone's name in its colour, leading to its page.
import type { Kind } from '../api/types';
import { nameColour } from '../colours';
import { toZone } from '../state/places';
import { hrefFor } from '../state/route';
import { useTheme } from '../state/theme';

export function Swatch({ name }: { name: string }) {
  return <span className="swatch" style={{ background: nameColour(name, useTheme()) }} />;
}

export function ZoneLink({ name, kind }: { name: string; kind?: Kind }) {
  return (
    <a className="zone-link" href={hrefFor(toZone(name, kind))} title={name}>
      <Swatch name={name} />
      {name}
    </a>
  );
}
