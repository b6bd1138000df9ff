// SPDX-License-Identifier: MIT
// A field that narrows what a card shows.

export function Filter({ onChange }: { onChange: (text: string) => void }) {
  return (
    <input
      type="search"
      placeholder="Filter"
      aria-label="Filter"
      spellCheck={false}
      onChange={({ target }) => onChange(target.value)}
    />
  );
}
