// SPDX-License-Identifier: MIT
// The list of keys and gestures.
import { useEffect, useRef } from 'react';
import { IconButton } from '../ui/Icon';

const SECTIONS: Record<string, [keys: string[], meaning: string][]> = {
  Moving: [
    [['W', 'S', 'Wheel'], 'Zoom in and out'],
    [['A', 'D', 'Drag', 'Shift + wheel'], 'Move along'],
    [['Alt + wheel'], 'Scroll the tracks'],
    [['0'], 'Show the whole trace'],
    [['L'], 'Follow a live session'],
  ],
  Calls: [
    [['Click'], 'Select a call'],
    [['F', 'Double click'], 'Zoom to it'],
    [['[', ']'], 'Previous or next on its thread'],
    [['P'], 'Go to its parent'],
    [['H'], 'Go to the holder of its lock'],
    [['Z'], 'Open its zone’s page'],
  ],
  Ranges: [
    [['Shift + drag', 'Drag the ruler'], 'Select a range'],
    [['M'], 'Make the call the range'],
    [['Esc'], 'Clear the call, then the range'],
  ],
  Anywhere: [
    [['/'], 'Search'],
    [['N', 'B'], 'Next match, or the one before'],
    [['T'], 'Light or dark'],
    [['?'], 'This help'],
  ],
};

export function KeyboardHelp({ onClose }: { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    <dialog
      ref={dialog}
      className="help"
      aria-label="Keyboard and mouse"
      onClose={onClose}
      onClick={({ target }) => {
        if (target === dialog.current) close();
      }}
    >
      <header>
        <h2>Keyboard and mouse</h2>
        <IconButton icon="close" label="Close" onClick={close} />
      </header>
      <div className="help-sections">
        {Object.entries(SECTIONS).map(([title, entries]) => (
          <section key={title}>
            <h3>{title}</h3>
            {entries.map(([keys, meaning]) => (
              <p key={keys[0]}>
                <span className="spacer">{meaning}</span>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </p>
            ))}
          </section>
        ))}
      </div>
    </dialog>
  );
}
