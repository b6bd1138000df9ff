// SPDX-License-Identifier: MIT
// The viewer on the trace of tests/viewer/made_trace.c, in which every number is known.
import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import type { Page } from 'playwright-core';
import { IS_FIREFOX, until } from './stage';
import {
  boxOf,
  colourAt,
  drawn,
  pointAt,
  region,
  rowLabel,
  seeWritten,
  stageForTests,
  tab,
  visit,
  watchWriting,
} from './user';

const US = 1000;
const MS = 1000 * US;

const stage = stageForTests();
let url = '';

before(async () => {
  stage.run('viewer_made_trace', 'made.pz');
  ({ url } = await stage.serve('view', 'made.pz', '--no-browser'));
});

async function open(place: string): Promise<Page> {
  const page = await stage.newPage({ viewport: { width: 1200, height: 500 } });
  await watchWriting(page);
  await page.goto(`${url}#/made/${place}`);
  return page;
}

function view(from: number, length: number): string {
  return `timeline?view=${from}..${from + length}`;
}

async function cellsOf(page: Page, row: string): Promise<string[]> {
  const found = page.getByRole('row', { name: row });
  await found.waitFor();
  return found.getByRole('cell').allInnerTexts();
}

test('the first picture takes one tile', async () => {
  const page = await stage.newPage();
  const tiles: string[] = [];
  page.on('request', (request) => {
    if (request.url().includes('/timeline?from')) tiles.push(request.url());
  });
  await page.goto(url);
  await pointAt(page, 'worker', 0.7, 'tick');
  assert.equal(tiles.length, 1, tiles.join('\n'));
});

test('the frames of a pan are whole pictures', async () => {
  const page = await open('timeline');
  await drawn(page);
  // A pixel is a microsecond, so the picture repeats every 100 pixels.
  const { width } = await boxOf(page.locator('canvas.tracks'));
  await visit(page, `${url}#/made/${view(6000 * MS, width * US)}`);
  await pointAt(page, 'worker', 25 / width, '90.0 µs');
  await drawn(page);

  const moves = [30, 17, -64, -3];
  const [first = [], ...moved] = await page
    .locator('canvas.tracks')
    .evaluate(async (canvas: HTMLCanvasElement, pixels) => {
      const line = () => {
        const copy = new OffscreenCanvas(canvas.width, 1).getContext('2d');
        // The top of the second level, which no label reaches.
        copy?.drawImage(canvas, 0, -21);
        return [...new Uint32Array(copy?.getImageData(0, 0, canvas.width, 1).data.buffer ?? [])];
      };
      const lines = [line()];
      for (const deltaX of pixels) {
        canvas.dispatchEvent(new WheelEvent('wheel', { deltaX, cancelable: true }));
        await new Promise(requestAnimationFrame);
        lines.push(line());
      }
      return lines;
    }, moves);

  assert.equal(new Set([first[25], first[70], first[95]]).size, 3);
  let offset = 100;
  moved.forEach((line, step) => {
    offset += moves[step] ?? 0;
    assert.deepEqual(
      line,
      first.map((_, x) => first[(x + offset) % 100]),
    );
  });
});

test('IPC colours the timeline, and is in the panel and the statistics', async () => {
  const page = await open(view(6000 * MS, 100 * US));
  await page.getByLabel('Colour by').selectOption('IPC');
  await page
    .locator('.legend')
    .getByText(/^3\.00\s*0\.25$/)
    .waitFor();
  const [blueRed = 0, , blue = 0] = await colourAt(
    page,
    await pointAt(page, 'worker', 0.3, 'IPC: 3.00'),
  );
  assert.ok(blue > blueRed, 'a high IPC is cool');
  const stalled = await pointAt(page, 'worker', 0.7, 'IPC: 0.25');
  const [red = 0, green = 0] = await colourAt(page, stalled);
  assert.ok(red > 2 * green, 'a low IPC is red');

  await page.mouse.click(stalled.x, stalled.y);
  assert.match(
    await region(page, 'Counters').innerText(),
    /20,000\s+cycles\S*\s+80,000 estimated\s+IPC\s+0\.25 estimated$/,
  );
  await tab(page, 'Statistics');
  assert.deepEqual((await cellsOf(page, 'compute')).slice(-4, -1), ['300 k', '100 k', '3.00']);
  assert.equal((await cellsOf(page, 'fetch')).at(-2), '≈ 0.25');
});

test('any column of an SQL result sorts, whatever it is called', async () => {
  const query = 'SELECT 1 AS a, 1 AS a, 6 AS "-a" UNION ALL SELECT 0, 2, 5';
  const page = await open(`sql?sql=${encodeURIComponent(query)}`);
  const result = region(page, 'Result');
  for (const [column, first] of [
    [1, '0'],
    [2, '1'],
  ] as const) {
    await result.locator('th button').nth(column).click();
    await result.locator(`th:nth-child(${column + 1})[aria-sort="descending"]`).waitFor();
    assert.equal(await result.locator('td').first().innerText(), first);
  }
});

test('a gap is hatched, says what was lost, and leaves a call incomplete', async () => {
  const page = await open(view(8000 * MS - 50 * US, 200 * US));
  await page.locator('.remarks summary').getByText('3,000 events lost').waitFor();
  await seeWritten(page, /^dropped: 3,000 events lost$/);
  await pointAt(page, 'worker', 0.27, 'an end is not known');
  const { x } = await pointAt(page, 'worker', 0.4, '3,000 events lost');
  const { y } = await boxOf(rowLabel(page, 'worker'));
  const orange: boolean[] = [];
  for (let step = 0; step < 7; step++) {
    const [red = 0, , blue = 0] = await colourAt(page, { x: x + step, y: y + 8 });
    orange.push(red > blue + 30);
  }
  assert.ok(orange.includes(true) && orange.includes(false), orange.join());

  await tab(page, 'Statistics');
  const cells = await cellsOf(page, 'tick');
  assert.deepEqual([cells[1], cells.at(-1)], ['99,000', '1']);
});

test('time that retention has thinned is shaded, and its summaries say what they are', async () => {
  const page = await open(view(0, 10_000 * MS));
  await drawn(page);
  const { x, y, width, height } = await boxOf(page.locator('canvas.tracks'));
  const brightnessAt = async (place: number) =>
    (await colourAt(page, { x: x + place * width, y: y + height - 60 }))[1] ?? 0;
  assert.equal(await brightnessAt(0.55), 255);
  assert.ok((await brightnessAt(0.45)) < 240);
  await seeWritten(page, /^Older detail was dropped/);

  await visit(page, `${url}#/made/${view(1000 * MS, MS)}`);
  await seeWritten(page, /^[\d,]+ merged · the longest is compute, 50\.0 µs$/);
  await visit(page, `${url}#/made/statistics?range=${1000 * MS}..${1001 * MS}`);
  await page.getByText(/^widened to/).waitFor();
  await visit(page, `${url}#/made/memory`);
  await region(page, 'Memory').getByText('Retention has dropped the allocations').waitFor();
  await tab(page, 'Locks');
  await page.getByText('retention has left only the longest waits').waitFor();
  await visit(page, `${url}#/made/sql?sql=${encodeURIComponent('SELECT count(*) FROM zones')}`);
  await region(page, 'Result')
    .getByText(/^Partial answer: retention has dropped/)
    .waitFor();
});

const skip = IS_FIREFOX && "Playwright cannot change the system's theme in Firefox";

test("the canvas follows the system's theme, whatever the page does", { skip }, async () => {
  const page = await open(view(6000 * MS, MS));
  await drawn(page);
  const { x, y, height } = await boxOf(page.locator('canvas.tracks'));
  // The page renders all the time, so also between the change and its event.
  await page.evaluate(() => setInterval(() => dispatchEvent(new Event('hashchange'))));
  await page.emulateMedia({ colorScheme: 'dark' });
  await until(
    'it is dark',
    async () => ((await colourAt(page, { x: x + 30, y: y + height - 9 }))[1] ?? 0) < 60,
  );
});
