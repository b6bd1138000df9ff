// SPDX-License-Identifier: MIT
// Every call can be reached and shows true figures: of any kind, with any values, ended or not.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import type { Page } from 'playwright-core';
import { program, stop, until } from './stage';
import {
  back,
  boxOf,
  colourAt,
  doubleClick,
  drawn,
  pointAt,
  region,
  rowLabel,
  seeWritten,
  setting,
  stageForTests,
  viewWhere,
  visit,
  watchWriting,
} from './user';

const stage = stageForTests();
let url = '';

before(async () => {
  stage.perfzone('record', '-o', 'values.pz', '--', program('viewer_troubles'), 'values');
  stage.run('unknown_kinds', 'later.pz');
  ({ url } = await stage.serve('view', 'values.pz', 'later.pz', '--no-browser'));
});

async function open(address: string): Promise<Page> {
  const page = await stage.newPage();
  await watchWriting(page);
  await page.goto(address);
  return page;
}

function sql(query: string): string[] {
  return stage.perfzone('sql', 'values.pz', query, '--csv').trim().split(/\r?\n/).slice(1);
}

/** The matches, each on one line. */
async function search(page: Page, text: string): Promise<string[]> {
  await page.getByRole('searchbox').fill(text);
  await page.keyboard.press('Enter');
  await until('the search has been taken', () => setting(page, 'q') === text);
  await region(page, 'Search results').locator('.answer[aria-busy="false"]').waitFor();
  return (await page.locator('.match').allInnerTexts()).map((line) => line.replace(/\s+/g, ' '));
}

test('a search finds exact values, in all kinds at once', async () => {
  const page = await open(`${url}#/values/timeline`);
  const [request = '', message = '', ...others] = await search(page, 'id=3');
  assert.match(request, /^ ?request id=3 [\d.]+ .?s$/);
  assert.match(message, /^ ?evicted id=3 message at /);
  assert.deepEqual(others, []);
  assert.match((await search(page, '  tiny  i = 1234 ')).join(), /^ ?tiny i=1234 [^,]+$/);
  assert.match((await search(page, 'odd duration>10ms')).join(), /^ ?odd big=[^,]+$/);
  assert.deepEqual(await search(page, 'odd duration<10ms'), []);

  await search(page, 'id=3');
  await page.getByLabel('Search in').selectOption('Messages');
  await until('only it is left', async () => (await page.locator('.match').count()) === 1);
});

test('pages and keys go through all the matches', async () => {
  const ids = sql(
    "SELECT id FROM zones WHERE name = 'tiny' ORDER BY duration_ns DESC, id LIMIT 101",
  );
  const page = await open(`${url}#/values/timeline`);
  const selected = (place: number) =>
    until(`match ${place} is selected`, () => setting(page, 'call') === ids[place]);
  assert.equal((await search(page, 'tiny')).length, 50);
  for (const place of [0, 1]) {
    await page.keyboard.press('n');
    await selected(place);
  }
  await page.getByRole('button', { name: 'Page on' }).click();
  await page.locator('.answer[aria-busy="false"]').getByText('Matches 51 to 100').waitFor();
  await page.locator('.match').last().click();
  await selected(99);
  await page.locator('.match[aria-current="true"]').waitFor();
  await page.keyboard.press('n');
  await selected(100);
  await page.keyboard.press('b');
  await selected(99);
});

test('a value reads the same on its box, in the panel and in a search', async () => {
  const shown = 'big=18446744073709551615 low=-9007199254740993 ratio=nan key=A mask=ff';
  const page = await open(`${url}#/values/timeline`);
  assert.equal((await search(page, shown)).length, 1);
  await page.keyboard.press('n');
  await pointAt(page, 'frontend', 0.5, shown);
  assert.equal(
    (await region(page, 'Arguments').locator('.fact').allInnerTexts())
      .join(' ')
      .replace(/\n/g, '='),
    shown.replace('=A', '=A (65)').replace('=ff', '=ff (255)'),
  );
  assert.deepEqual(await search(page, 'big=18446744073709551614'), []);
});

test('a plot with a narrow range fills its row, and has all its digits', async () => {
  const [from = 0, to = 0] =
    sql("SELECT min(start_ns), max(start_ns) FROM plots WHERE name = 'narrow'")[0]
      ?.split(',')
      .map(Number) ?? [];
  const page = await open(`${url}#/values/timeline?view=${from}..${2 * to - from}`);
  await seeWritten(page, /^1,234,567$/);
  await seeWritten(page, /^1,234,596$/);
  await pointAt(page, 'narrow', 0.9, '1,234,596');

  await visit(page, `${url}#/values/timeline?view=${from - (to - from)}..${to + 1000}`);
  const first = await pointAt(page, 'narrow', 0.502, '1,234,56');
  const { y, height } = await boxOf(rowLabel(page, 'narrow'));
  const [red = 0, , blue = 0] = await colourAt(page, { x: first.x, y: y + height / 2 });
  assert.ok(blue - red < 12, 'the first values are at the foot of the row');
});

test('a frame across a pause is incomplete, not late', async () => {
  const [id] = sql('SELECT id FROM frames WHERE NOT complete');
  const page = await open(`${url}#/values/timeline?call=${id ?? ''}`);
  await region(page, 'Selected call').getByText('Incomplete').waitFor();
  await seeWritten(page, /^incomplete$/);
  const { x } = await pointAt(page, 'Frames', 0.6, 'incomplete');
  const { y, height } = await boxOf(rowLabel(page, 'Frames'));
  const [red = 0, , blue = 0] = await colourAt(page, { x, y: y + height - 8 });
  assert.ok(blue >= red, 'it is not orange');
});

test('a narrow window keeps the timeline beside a search', async () => {
  const page = await stage.newPage({ viewport: { width: 390, height: 800 } });
  await page.goto(`${url}#/values/timeline?q=tiny`);
  await drawn(page);
  assert.ok((await boxOf(page.locator('canvas.tracks'))).width > 150);
});

test('Back undoes a double click, and deep levels can be put away again', async () => {
  const nested = [...Array(20).keys()].map((i) => ({
    ph: 'X',
    name: `f${i}`,
    pid: 1,
    tid: 1,
    ts: i,
    dur: 50 - 2 * i,
  }));
  writeFileSync(join(stage.dir, 'deep.json'), JSON.stringify(nested));
  stage.perfzone('import', 'deep.json', '-o', 'deep.pz');
  const server = await stage.serve('view', 'deep.pz', '--no-browser');
  const page = await open(`${server.url}#/deep/timeline?view=0..100000`);
  await page.getByRole('button', { name: '4 more levels' }).click();
  await page.getByRole('button', { name: 'Fewer levels' }).click();
  await page.getByRole('button', { name: '4 more levels' }).waitFor();

  const { x, y } = await pointAt(page, 'thread 1', 0.25, 'f0');
  await doubleClick(page, x, y);
  await viewWhere(page, ({ to }) => to < 60_000n);
  await back(page);
  await viewWhere(page, ({ from, to }) => from === 0n && to === 100_000n);
});

test('kinds that no reader knows are doubleClick, drawn, found and shown', async () => {
  const page = await open(`${url}#/later/timeline?view=0..10000`);
  await pointAt(page, 'worker', 0.6, 'SIGUSR1 order=-3');
  await pointAt(page, 'worker', 0.85, 'throttled');
  await pointAt(page, 'collector', 0.5, 'sweep');
  await pointAt(page, 'package', 0.7, '62.5 celsius');
  await pointAt(page, 'worker', 0.3, 'index.db');

  assert.match((await search(page, 'size>1kB')).join(), /^ ?pread .*index\.db disk read 3\.00 µs$/);
  await page.keyboard.press('n');
  await region(page, 'Selected call').getByText('Disk read', { exact: true }).waitFor();
  const values = region(page, 'Arguments');
  assert.match(await values.innerText(), /size\s+4\.10 kB \(4096\)\s+path\s+index\.db/);
  await values.getByRole('link').click();
  await region(page, 'Selected call').getByRole('heading', { name: 'request' }).waitFor();
});

test('a deadlock is doubleClick, drawn, found and explained, live and after a kill', async () => {
  const anywhere = '127.0.0.1:0';
  const server = await stage.serve('serve', '--dir', 'd', '--listen', anywhere, '--http', anywhere);
  const subject = stage.start('viewer_troubles', ['deadlock'], { PERFZONE_OUTPUT: server.output });
  const live = await open(server.url);
  await live.getByRole('link', { name: 'viewer_troubles' }).click();

  const explain = async (page: Page) => {
    await seeWritten(page, /^waits for db · .* so far$/);
    await seeWritten(page, /^waits for cache · .* so far$/);
    assert.match((await search(page, 'cart=9')).join(), /checkout cart=9 .* so far$/);
    await page.keyboard.press('n');
    const waits = region(page, 'Lock waits');
    await waits.getByText('Deadlock').waitFor();
    assert.match(
      await waits.innerText(),
      /Waiting .* so far for db, held by hog in compact.*hog is waiting .* so far for cache, held by frontend in checkout/s,
    );
    assert.equal((await search(page, 'kind=lock_wait state=unfinished')).length, 2);
    return waits;
  };
  const waits = await explain(live);
  const first = await waits.innerText();
  await until('the wait has grown', async () => (await waits.innerText()) !== first);

  await stop(subject, 'SIGKILL');
  await live.locator('.state').getByText('lost').waitFor();
  await explain(await open(live.url().replace(/\?.*/, '')));
});
