// SPDX-License-Identifier: MIT
// Measures the viewer on a trace: time to the first picture, script per frame, and page memory.
import { resolve } from 'node:path';
import type { CDPSession, Page } from 'playwright-core';
import { Stage } from '../tests/stage';

const OPENINGS = 3;
const ZOOMS = [4, 1e2, 1e4, 1e6];
const ROUNDS = 3;
const WINDOW = { viewport: { width: 1920, height: 1080 } };

interface Probe {
  firstPictureMs?: number;
  frameMs: number[];
}
type Probed = typeof window & { probe: Probe };

/** Runs in the page before the viewer does, and times each of its frames. */
function installProbe(): void {
  const probe: Probe = ((window as Probed).probe = { frameMs: [] });
  const request = requestAnimationFrame.bind(window);
  window.requestAnimationFrame = (callback) =>
    request((now) => {
      const began = performance.now();
      callback(now);
      probe.frameMs.push(performance.now() - began);
      if (probe.firstPictureMs === undefined && document.querySelector('canvas[aria-busy="false"]'))
        probe.firstPictureMs = performance.now();
    });
}

function quantile(values: number[], share: number): number {
  return [...values].sort((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? NaN;
}

async function openViewer(stage: Stage, url: string): Promise<{ page: Page; ms: number }> {
  const page = await stage.newPage(WINDOW);
  await page.addInitScript(installProbe);
  await page.goto(url);
  const first = await page.waitForFunction(() => (window as Probed).probe.firstPictureMs, null, {
    polling: 100,
  });
  return { page, ms: (await first.jsonValue()) ?? NaN };
}

async function measureOpening(stage: Stage, url: string): Promise<void> {
  const [floors, pictures]: [number[], number[]] = [[], []];
  for (let i = 0; i < OPENINGS; i++) {
    const page = await stage.newPage(WINDOW);
    await page.goto(`${url}icon.svg`);
    floors.push(await page.evaluate(() => new Promise<number>(requestAnimationFrame)));
    await stage.closePages();
    // That page has no icon of its own, which the browser remarks on.
    stage.complaints.length = 0;
    pictures.push((await openViewer(stage, url)).ms);
    await stage.closePages();
  }
  const [picture, floor] = [quantile(pictures, 0.5), quantile(floors, 0.5)];
  console.log(
    `first picture: ${picture.toFixed(0)} ms median, ${Math.max(...pictures).toFixed(0)} ms at worst ` +
      `(target 1,000); ${(picture / floor).toFixed(1)} x a page that is only an icon`,
  );
}

async function metric(devtools: CDPSession, wanted: string): Promise<number> {
  const { metrics } = await devtools.send('Performance.getMetrics');
  return metrics.find(({ name }) => name === wanted)?.value ?? NaN;
}

/** Pans there and back with the keys, and returns the time of each frame's script. */
async function pan(page: Page, milliseconds: number): Promise<number[]> {
  await page.evaluate(() => ((window as Probed).probe.frameMs = []));
  for (const key of ['d', 'a']) {
    await page.keyboard.down(key);
    await page.waitForTimeout(milliseconds / 2);
    await page.keyboard.up(key);
  }
  return page.evaluate(() => (window as Probed).probe.frameMs);
}

async function measurePanning(stage: Stage, url: string, seconds: number): Promise<void> {
  const listing = (await (await fetch(`${url}api/v1/sessions`)).json()) as {
    sessions: [{ id: string; end: string; zones: number }];
  };
  const [{ id, end, zones }] = listing.sessions;
  const { page } = await openViewer(stage, url);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable');

  const results = ZOOMS.map((zoom) => ({ zoom, frames: [] as number[], script: 0 }));
  const heaps: string[] = [];
  const milliseconds = (1000 * seconds) / ROUNDS / ZOOMS.length;
  for (let round = 1; round <= ROUNDS; round++) {
    for (const result of results) {
      const from = (BigInt(end) * BigInt(round)) / 20n;
      const to = from + BigInt(Math.ceil(Number(end) / result.zoom));
      await page.goto(
        `${url}#/${encodeURIComponent(id)}/timeline?view=${from.toString()}..${to.toString()}`,
      );
      const before = await metric(devtools, 'ScriptDuration');
      result.frames.push(...(await pan(page, milliseconds)));
      result.script += 1000 * ((await metric(devtools, 'ScriptDuration')) - before);
    }
    await devtools.send('HeapProfiler.collectGarbage');
    // Typed arrays, which hold the tile and the pixels, lie outside the heap.
    const { usedSize, backingStorageSize } = await devtools.send('Runtime.getHeapUsage');
    const megabytes = (usedSize + backingStorageSize) / 1e6;
    heaps.push(`${megabytes.toFixed(1)} MB and ${await metric(devtools, 'Nodes')} nodes`);
  }

  console.log(
    `panning over ${zones.toLocaleString('en-US')} zones (target: 16 ms of script a frame)`,
  );
  for (const { zoom, frames, script } of results) {
    console.log(
      `  1/${zoom} of the trace: all script ${(script / frames.length).toFixed(1)} ms a frame; ` +
        `painting ${quantile(frames, 0.5).toFixed(1)} ms at p50, ${quantile(frames, 0.99).toFixed(1)} at p99; ` +
        `${((1000 * frames.length) / (ROUNDS * milliseconds)).toFixed(0)} frames a second with no GPU`,
    );
  }
  console.log(`page memory after each third of ${seconds} s: ${heaps.join(', ')}`);
}

async function main(trace: string | undefined, seconds: number): Promise<void> {
  if (!trace) throw new Error('usage: viewer/run bench TRACE [SECONDS]');
  const stage = new Stage();
  try {
    const { url } = await stage.serve('view', resolve(trace), '--no-browser');
    await measureOpening(stage, url);
    await measurePanning(stage, url, seconds);
    if (stage.complaints.length > 0) throw new Error(stage.complaints.join('\n'));
  } finally {
    await stage.close();
  }
}

void main(process.argv[2], Number(process.argv[3] ?? 24));
