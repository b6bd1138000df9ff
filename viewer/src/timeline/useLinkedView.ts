// SPDX-License-Identifier: MIT
// Keeps the timeline's camera and the URL in step, whichever of them changes.
import { useCallback, useEffect, useLayoutEffect, useRef } from 'react';
import type { Call } from '../api/types';
import { viewAround } from '../state/places';
import { type Change, amend, useRoute } from '../state/route';
import { useTrace } from '../state/trace';
import { NARROWEST_SPAN, parseRange, rangeOf, rangeText, wholeTrace } from '../time/viewport';
import type { Camera } from './camera';
import type { Scene } from './scene';

const SETTLE_MS = 200;
const FIRST_FOLLOWED_SPAN = 2e9;

function keyOf({ view, follow }: Change): string {
  return `${view ?? ''} ${follow ?? ''}`;
}

/** Notes what it writes, so that the camera is not moved by its own echo. */
function writeView({ following, view }: Camera, written: { current: string | null }): void {
  const settings = following
    ? { view: null, follow: String(Math.round(view.span)) }
    : { view: rangeText(rangeOf(view)), follow: null };
  written.current = keyOf(settings);
  amend(settings);
}

/**
 * Returns what the scene calls when the camera has moved. `call` is the selected call; while
 * `waiting`, it is still on its way.
 */
export function useLinkedView(
  scene: Scene | null,
  call: Call | null,
  waiting: boolean,
): () => void {
  const { view, follow } = useRoute().settings;
  const { state } = useTrace().session;
  const first = BigInt(useTrace().catalog.snapshot_from);
  const written = useRef<string | null>(null);
  const timer = useRef<ReturnType<typeof setTimeout>>();

  const moved = useCallback(() => {
    clearTimeout(timer.current);
    if (scene) timer.current = setTimeout(() => writeView(scene.camera, written), SETTLE_MS);
  }, [scene]);
  useEffect(() => () => clearTimeout(timer.current), []);

  // Before the first picture, which would otherwise ask for a tile of the wrong time.
  useLayoutEffect(() => {
    const wanted = keyOf({ view, follow });
    if (!scene || wanted === written.current) return;
    const { camera } = scene;
    const range = parseRange(view);
    const span = Number(follow);

    clearTimeout(timer.current);
    if (range) camera.show(range);
    else if (span >= NARROWEST_SPAN && span < 1e18) camera.follow(span);
    else if (call) camera.show(viewAround(call));
    else if (state === 'live' && !waiting) camera.follow(FIRST_FOLLOWED_SPAN);
    else if (first > 0n && first < camera.end && !waiting)
      camera.show({ from: first, to: camera.end });
    else if (!waiting || camera.view.span <= NARROWEST_SPAN) camera.show(wholeTrace(camera.end));
    scene.repaint();

    const given = Boolean(range ?? follow);
    written.current = given ? wanted : null;
    if (!given && (call ?? !waiting)) writeView(camera, written);
  }, [scene, view, follow, call, waiting, state, first]);

  return moved;
}
