// SPDX-License-Identifier: MIT
// A zone's name in its colour, leading to its page.
import { nameColour } from '../colours';
import { toZone } from '../state/places';
import { hrefFor } from '../state/route';
import { useTheme } from '../state/theme';

export function Swatch({ name }: { name: string }) {
  return <span className="swatch" style={{ background: nameColour(name, useTheme()) }} />;
}

interface Props {
  name: string;
  kind?: string;
  label?: string;
  /** Where it leads, if not to the zone of that name in the open session. */
  href?: string;
}

export function ZoneLink({ name, kind, label = name, href }: Props) {
  return (
    <a className="zone-link" href={href ?? hrefFor(toZone(name, kind))} title={name}>
      <Swatch name={name} />
      {label}
    </a>
  );
}
