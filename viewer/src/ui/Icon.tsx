// SPDX-License-Identifier: MIT
// The page's icons, as strokes on a 16-unit square.

const PATHS = {
  chevron: 'M4.5 6.25 8 9.75l3.5-3.5',
  close: 'm4 4 8 8M12 4l-8 8',
  search: 'M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9Zm3.4-1.1 3.1 3.1',
  theme: 'M13.5 9.5A5.75 5.75 0 0 1 6.5 2.5a5.75 5.75 0 1 0 7 7Z',
  keyboard: 'M1.5 4h13v8h-13ZM4 6.75h.5M6.5 6.75h.5M9 6.75h.5m2 0h.5M5 9.5h6',
  fit: 'M2 3.5v9M14 3.5v9M4.5 8h7M6.5 6l-2 2 2 2M9.5 6l2 2-2 2',
  follow: 'm3 4 4 4-4 4M7.5 4l4 4-4 4M13.5 4v8',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  record: 'M8 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8Z',
  previous: 'M9.75 4.5 6.25 8l3.5 3.5',
  next: 'M6.25 4.5 9.75 8l-3.5 3.5',
  stall: 'M1.5 12h4L8 3l2.5 9h4',
  info: 'M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12ZM8 7.5V11M8 5v.25',
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface ButtonProps {
  icon: IconName;
  label: string;
  onClick: () => void;
}

export function IconButton({ icon, label, onClick }: ButtonProps) {
  return (
    <button className="icon-button" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
