// SPDX-License-Identifier: MIT
// The viewer on a finished recording of tests/viewer/subject.c.
import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import type { BrowserContextOptions, Page } from 'playwright-core';
import { formatAmount } from '../src/quantities';
import { IS_FIREFOX, program, until } from './stage';
import {
  back,
  boxOf,
  colourAt,
  doubleClick,
  drag,
  drawn,
  pointAt,
  region,
  rowLabel,
  setting,
  stageForTests,
  tab,
  viewWhere,
} from './user';

const MARKUP = '<img src=x onerror=window.injected=1>';

const stage = stageForTests();
let url = '';

before(async () => {
  stage.perfzone(
    'record',
    '-o',
    'one.pz',
    '-e',
    'task-clock',
    // The height of a lane of samples depends on where the reader has zoomed before.
    '--no-sample',
    '--stacks',
    'locks,memory',
    '--',
    program('viewer_subject'),
  );
  stage.perfzone('record', '-o', 'two.pz', '--', program('game_server'), '--seconds', '1');
  stage.perfzone(
    'record',
    '-o',
    'idle.pz',
    '--no-sample',
    '--no-thread-state',
    '--',
    program('viewer_subject'),
    '--idle',
  );
  ({ url } = await stage.serve('view', 'one.pz', 'two.pz', 'idle.pz', '--no-browser'));
});

async function open(place: string, options?: BrowserContextOptions): Promise<Page> {
  const page = await stage.newPage(options);
  await page.goto(`${url}#/one/${place}`);
  return page;
}

function sql(query: string): string[] {
  return stage.perfzone('sql', 'one.pz', query, '--csv').trim().split(/\r?\n/)[1]?.split(',') ?? [];
}

function stall() {
  const [id = '', start = '', duration = ''] = sql(
    "SELECT id, start_ns, duration_ns FROM zones WHERE text = 'id=200 url=/search'",
  );
  return { id, start: BigInt(start), duration: Number(duration) };
}

test("from the histogram's tail to the slow call to the lock's holder", async () => {
  const page = await open('statistics');
  await page.getByRole('link', { name: 'request', exact: true }).click();
  const calls = region(page, 'Calls').locator('tbody tr');
  await calls.nth(1).waitFor();

  await drag(page, page.getByRole('img', { name: 'Histogram' }), 0.88, 0.995);
  await until('only the stall is listed', async () => (await calls.count()) === 1);
  await region(page, 'Why are some calls slow?')
    .getByText(/rebuild_index/)
    .first()
    .waitFor();
  await calls.getByText('id=200 url=/search').click();

  const panel = region(page, 'Selected call');
  await panel.getByText('#1 of 200 by duration').waitFor();
  assert.equal(setting(page, 'call'), stall().id);
  assert.equal(await panel.locator('.duration').innerText(), formatAmount('ns', stall().duration));
  assert.match(await region(page, 'Arguments').innerText(), /id\s+200\s+url\s+\/search/);
  assert.match(await region(page, 'Children').innerText(), /render/);
  assert.match(await region(page, 'Source').innerText(), /serve .*subject\.c:\d+/);
  assert.match(await region(page, 'Call stack').innerText(), /main/);

  const wait = await pointAt(page, 'frontend', 0.5, 'who held the lock');
  const [red = 0, green = 0] = await colourAt(page, { x: wait.x + 60, y: wait.y });
  assert.ok(red > 2 * green, 'a wait is red');
  await page.mouse.click(wait.x, wait.y);
  await panel.getByText('Lock wait', { exact: true }).waitFor();
  await panel.getByText('for index, held by indexer in rebuild_index').waitFor();
  await panel.getByRole('link', { name: 'Go to the holder' }).click();
  await panel.getByRole('heading', { name: 'rebuild_index' }).waitFor();
  assert.match(await panel.innerText(), /shard\s+7.*Thread\s+indexer/s);

  await back(page);
  await panel.getByText('Lock wait', { exact: true }).waitFor();
});

test('names and arguments are text on every page', async () => {
  const page = await open('timeline');
  const seen = async (within = page.locator('main')) => {
    await within.getByText(MARKUP).first().waitFor();
    assert.equal(await page.locator('img[src="x"]').count(), 0);
  };
  await seen();
  await page.keyboard.press('/');
  await page.keyboard.type('onerror');
  await region(page, 'Search results')
    .locator('a.line')
    .filter({ hasText: `text=${MARKUP}` })
    .click();
  await seen(region(page, 'Arguments'));
  await page.getByLabel('Search in').selectOption('Messages');
  await region(page, 'Search results')
    .locator('a.line')
    .getByText(MARKUP, { exact: true })
    .waitFor();
  await page.keyboard.press('z');
  await seen(page.getByRole('heading', { level: 1 }));
  await seen(region(page, 'Calls'));
  for (const [name, card] of [
    ['Statistics', 'Zones'],
    ['Locks', 'Locks'],
    ['Memory', 'Memory'],
  ] as const) {
    await tab(page, name);
    await seen(region(page, card));
  }
  await tab(page, 'Flame graph');
  await page.getByRole('button', { name: MARKUP }).hover();
  await seen(page.locator('.flame-caption'));
  await tab(page, 'SQL');
  await page.getByRole('button', { name: 'Run' }).click();
  await seen(region(page, 'Result'));
  assert.equal(await page.evaluate(() => 'injected' in window), false);
});

test('the wheel, dragging and keys move the view, and a link shows the same', async () => {
  const page = await open('timeline');
  const whole = await viewWhere(page, () => true);
  await drawn(page);
  const canvas = page.locator('canvas.tracks');
  await canvas.hover();
  await page.mouse.wheel(0, -500);
  const near = await viewWhere(page, ({ from, to }) => 4n * (to - from) < whole.to - whole.from);
  await drawn(page);
  await drag(page, canvas, 0.7, 0.2);
  // The drag moves half a screen in three steps, and the URL may show any of them first.
  const later = await viewWhere(page, ({ from }) => from > (11n * near.from + 9n * near.to) / 20n);
  await page.keyboard.press('a');
  const earlier = await viewWhere(page, ({ from }) => from < later.from);
  await page.keyboard.press('w');
  await viewWhere(page, ({ from, to }) => to - from < earlier.to - earlier.from - 10n);

  await page.getByRole('button', { name: 'Background' }).click();
  await rowLabel(page, 'indexer').waitFor({ state: 'detached' });
  await page.getByLabel('Colour by').selectOption('slowness');
  await page.keyboard.press('0');
  await viewWhere(page, ({ from, to }) => from === whole.from && to === whole.to);

  const colleague = await stage.newPage();
  await colleague.goto(page.url());
  const picture = (of: Page) =>
    of.locator('canvas.tracks').evaluate((own: HTMLCanvasElement) => own.toDataURL());
  await drawn(colleague);
  await until(
    'both see one picture',
    async () => (await picture(page)) === (await picture(colleague)),
  );
  assert.equal(await rowLabel(colleague, 'indexer').count(), 0);
});

test('colouring by slowness picks out the stall', async () => {
  const page = await open(`timeline?call=${stall().id}`);
  await viewWhere(page, ({ from }) => from < stall().start);
  await page.keyboard.press('Escape');
  await region(page, 'Selected call').waitFor({ state: 'detached' });
  const point = await pointAt(page, 'frontend', 0.55, 'url=/search');
  const redness = async () => {
    const [red = 0, green = 0] = await colourAt(page, point);
    return red / green;
  };
  assert.ok((await redness()) < 2);
  await page.getByLabel('Colour by').selectOption('slowness');
  await until('it is red', async () => (await redness()) > 2);

  await doubleClick(page, point.x, point.y);
  const { start, duration } = stall();
  await viewWhere(page, ({ from, to }) => from < start && to > start && to - from < 1.5 * duration);
  assert.equal(setting(page, 'call'), stall().id);
});

test('counters show in the panel, and colour the timeline', async (context) => {
  const [value] = sql(`SELECT value FROM zone_counters WHERE zone_id = ${stall().id}`);
  if (!value) {
    context.skip('perf_event_open is refused here');
    return;
  }
  const page = await open(`timeline?call=${stall().id}`);
  const shown = await region(page, 'Counters').innerText();
  assert.match(shown.replaceAll(',', ''), new RegExp(`task-clock\\s+${value}`));
  await page.getByLabel('Colour by').selectOption('task-clock');
  await page.locator('.legend').waitFor();
  await pointAt(page, 'frontend', 0.55, 'task-clock: ');
});

test('statistics of a range agree with SQL, and sort', async () => {
  const page = await open(`timeline?view=0..${stall().start.toString()}`);
  await drawn(page);
  await drag(page, page.locator('canvas.ruler'), 0.02, 0.99);
  await page.getByRole('link', { name: 'Statistics of this range' }).click();
  const [from, to] = setting(page, 'range')?.split('..') ?? [];
  const [count = '', total] = sql(
    `SELECT count(*), sum(duration_ns) FROM zones WHERE name = 'render'
     AND start_ns + duration_ns >= ${from ?? ''} AND start_ns + duration_ns < ${to ?? ''}`,
  );
  assert.ok(Number(count) > 0 && Number(count) < 200);
  const row = page.getByRole('row').filter({ hasText: 'render' });
  await row.waitFor();
  const cells = await row.getByRole('cell').allInnerTexts();
  assert.deepEqual(cells.slice(1, 3), [count, formatAmount('ns', Number(total))]);

  await page.getByRole('button', { name: 'Clear the range' }).click();
  await row.getByRole('cell', { name: '200', exact: true }).waitFor();
  await page.getByRole('button', { name: 'Name' }).click();
  await page.locator('th[aria-sort="ascending"]').waitFor();
  assert.deepEqual(await page.locator('tbody .zone-link').allInnerTexts(), [
    MARKUP,
    'rebuild_index',
    'render',
    'request',
    'shut_down',
  ]);
  await page.getByRole('button', { name: 'Groups' }).click();
  await page.getByRole('cell', { name: 'web' }).waitFor();
});

test('the lock table leads to the longest wait', async () => {
  const page = await open('locks');
  await region(page, 'Lock holders')
    .getByRole('row')
    .filter({ hasText: 'rebuild_index' })
    .getByRole('link')
    .last()
    .click();
  await page.getByText('held by indexer').waitFor();
  const { start, duration } = stall();
  await viewWhere(page, ({ from, to }) => from < start && to > start && to - from < 3 * duration);
});

test('waits and allocations are listed by call stack', async () => {
  const page = await open('locks');
  const waited = region(page, 'Lock waits by call stack').locator('tbody tr');
  assert.match(await waited.locator('summary').innerText(), /^serve:\d+ ‹ main:\d+/);
  await waited.locator('summary').click();
  assert.match(await waited.locator('.line').first().innerText(), /^serve\s+subject\.c:\d+$/);
  await waited.getByRole('link').click();
  await page.getByText('held by indexer').waitFor();

  await tab(page, 'Memory');
  const cells = region(page, 'Memory by call stack').locator('td');
  assert.match(await cells.last().innerText(), /^use_markup_as_names:\d+/);
  assert.deepEqual(
    (await cells.allInnerTexts()).slice(1, -1).map((text) => text.trim()),
    ['1', '4.00 kB', '4.00 kB', '1', '4.00 kB'],
  );
});

test('the share that recording cost is of the time that was recorded', async () => {
  const shareIn = async (place: string) =>
    region(await open(place), 'Cost of recording')
      .getByRole('cell')
      .last()
      .innerText();
  const whole = await shareIn('overhead');
  assert.match(whole, /[1-9].*%$/);
  assert.equal(await shareIn(`overhead?range=-${10 ** 12}..${10 ** 12}`), whole);
});

test('an unfinished zone says so', async () => {
  const page = await stage.newPage();
  const [id = ''] = sql("SELECT id FROM zones WHERE name = 'shut_down'");
  await page.goto(`${url}#/one/timeline?call=${id}`);
  await region(page, 'Selected call').getByText('Unfinished').waitFor();
  await pointAt(page, 'frontend', 0.5, 'unfinished');
});

test('the argument value that is slower stands out, and lists its calls', async () => {
  const page = await stage.newPage();
  await page.goto(`${url}#/two/zone?zone=find_path`);
  const slowest = region(page, 'Duration against')
    .getByRole('row')
    .filter({ hasText: 'slower' })
    .first();
  const [low, high] = (await slowest.locator('.mono').innerText()).match(/\d+/g)?.map(Number) ?? [];
  assert.ok(low !== undefined && high !== undefined && low > 50, 'far paths take longer');
  await slowest.click();
  await until('only its calls are listed', async () => {
    const texts = await region(page, 'Calls').locator('tbody .mono').allInnerTexts();
    const distances = texts.map((text) => Number(text.replace('distance=', '')));
    return texts.length > 0 && distances.every((distance) => distance >= low && distance <= high);
  });

  const chart = page.getByRole('img', { name: 'Duration over time' });
  const [, x, y] =
    /^M([\d.]+) ([\d.]+)/.exec((await chart.locator('.points.usual').getAttribute('d')) ?? '') ??
    [];
  await chart.click({ position: { x: Number(x), y: Number(y) } });
  await region(page, 'Selected call').getByRole('heading', { name: 'find_path' }).waitFor();
});

test('two sessions are compared', async () => {
  const page = await open('compare');
  await region(page, 'Before').getByRole('checkbox', { name: 'two' }).click();
  const verdictOf = (zone: string) =>
    region(page, 'Zones').getByRole('row').filter({ hasText: zone }).locator('.badge').innerText();
  assert.equal(await verdictOf('rebuild_index'), 'added');
  assert.equal(await verdictOf('handle_request'), 'gone');
});

test('SQL gives rows that lead to calls, and says what is wrong', async () => {
  const page = await open('sql');
  await page.getByLabel('Query').fill('SELECT nonsense FROM zones');
  await page.keyboard.press('Control+Enter');
  await page.getByRole('alert').getByText('nonsense').waitFor();
  if (!IS_FIREFOX) {
    await until('Chromium has logged the refusal', () => stage.complaints.length > 0);
    assert.match(stage.complaints.splice(0).join(), /status of 400/);
  }

  await page.getByLabel('Query').fill("SELECT id FROM zones WHERE name = 'rebuild_index'");
  await page.getByRole('button', { name: 'Run' }).click();
  await region(page, 'Result').getByRole('table').getByRole('link').click();
  await region(page, 'Selected call').getByRole('heading', { name: 'rebuild_index' }).waitFor();
});

test('themes, help, overhead and a dense screen', async () => {
  const page = await open('timeline', { colorScheme: 'dark', deviceScaleFactor: 2 });
  await drawn(page);
  // Playwright cannot set the system's theme there.
  if (IS_FIREFOX) await page.keyboard.press('t');
  const canvas = page.locator('canvas.tracks');
  const box = await boxOf(canvas);
  assert.equal(await canvas.getAttribute('width'), String(2 * box.width));
  const brightness = async () => (await colourAt(page, { x: box.x + 2, y: box.y + 2 }))[1] ?? 0;
  await until('it is dark', async () => (await brightness()) < 60);
  await page.keyboard.press('t');
  await until('it is light', async () => (await brightness()) > 200);

  await page.keyboard.press('?');
  await page.getByRole('dialog').getByText('Zoom in and out').waitFor();
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await tab(page, 'Overhead');
  await region(page, 'Cost of recording')
    .getByRole('row', { name: /^viewer_subject \d+ [1-9]/ })
    .waitFor();
});

test('a link to a session that is not there says so', async () => {
  const page = await stage.newPage();
  await page.goto(`${url}#/three%/timeline`);
  await page.getByRole('alert').getByText('three').waitFor();
  await page.getByRole('link', { name: 'See the sessions' }).click();
  await page.getByRole('link', { name: 'game_server' }).waitFor();
  for (const complaint of stage.complaints.splice(0)) assert.match(complaint, /status of 404/);
});

test('a recording with no markup in it says how to add some', async () => {
  const page = await stage.newPage();
  await page.goto(`${url}#/idle/timeline`);
  await page.getByText('Nothing was recorded').waitFor();
});
