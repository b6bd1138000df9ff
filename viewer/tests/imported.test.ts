// SPDX-License-Identifier: MIT
// The viewer on traces from elsewhere: a very long one, and a single-stepped one.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { program } from './stage';
import { drawn, pointAt, region, rowLabel, stageForTests, viewWhere } from './user';

const stage = stageForTests();

test('calls a nanosecond long are told apart after 400 days, in processes that fold', async () => {
  const lateUs = 400n * 86_400_000_000n;
  const event = (name: string, pid: number, ts: string, dur: string) =>
    `{"ph":"X","name":"${name}","pid":${pid},"tid":${pid},"ts":${ts},"dur":${dur}}`;
  const events = [
    event('early', 1, '0', '1'),
    event('first', 2, `${lateUs.toString()}.001`, '0.001'),
    event('second', 2, `${lateUs.toString()}.002`, '0.001'),
    '{"ph":"M","name":"process_name","pid":2,"args":{"name":"patient"}}',
    '{"ph":"M","name":"thread_name","pid":2,"tid":2,"args":{"name":"sleeper"}}',
  ];
  writeFileSync(join(stage.dir, 'long.json'), `[${events.join()}]`);
  stage.perfzone('import', 'long.json', '-o', 'long.pz');
  const { url } = await stage.serve('view', 'long.pz', '--no-browser');
  const page = await stage.newPage();
  await page.goto(url);

  const late = 1000n * lateUs;
  await viewWhere(page, ({ from, to }) => from <= 0n && to > late);
  const found = await pointAt(page, 'sleeper', 101 / 102, 'The longest of 2');
  await page.mouse.dblclick(found.x, found.y);
  const near = await viewWhere(
    page,
    ({ from, to }) => from <= late && to >= late + 3n && to - from < 50n,
  );
  const place = (Number(late + 1n - near.from) + 0.5) / Number(near.to - near.from);
  const first = await pointAt(page, 'sleeper', place, 'first');
  await page.mouse.dblclick(first.x, first.y);
  await viewWhere(page, ({ from, to }) => from === late + 1n && to === late + 11n);
  const second = await pointAt(page, 'sleeper', 0.15, 'second');
  await page.mouse.click(second.x, second.y);
  await region(page, 'Selected call')
    .getByText(/400 d 00:00:00\.000.000.002/)
    .waitFor();
  await pointAt(page, 'sleeper', 0.05, 'first');

  await pointAt(page, 'sleeper', 0.15, 'second');
  await page.mouse.wheel(0, 5000);
  const far = await viewWhere(page, ({ from, to }) => to - from > 10_000_000n);
  await drawn(page);
  await page.mouse.wheel(0, -6000);
  await viewWhere(page, ({ from, to }) => to - from === 10n && far.from < from);
  await pointAt(page, 'sleeper', 0.05, 'first');

  await page.getByRole('button', { name: 'patient' }).click();
  await rowLabel(page, 'sleeper').waitFor({ state: 'detached' });
});

const skip = process.arch !== 'x64' && 'single-stepping needs x86-64';

test('a stepped call leads to its paths and its disassembly', { skip }, async () => {
  stage.perfzone(
    'pt',
    'record',
    '--step',
    '--function',
    'shuffle',
    '-o',
    'perf.data',
    '--',
    program('free_list'),
  );
  stage.perfzone('import', 'perf.data', '-o', 'stepped.pz');
  const { url } = await stage.serve('view', 'stepped.pz', '--no-browser');
  const page = await stage.newPage();
  await page.goto(`${url}#/stepped/zone?zone=shuffle`);
  await region(page, 'Calls').getByRole('link').first().click();
  assert.match(await region(page, 'Selected call').locator('.duration').innerText(), /^\d+ instr$/);
  await page.getByRole('link', { name: 'Paths and disassembly' }).click();

  await region(page, 'Paths').getByRole('link', { name: 'Path 1', exact: true }).waitFor();
  const listing = region(page, 'Disassembly');
  await listing
    .getByText(/^free_list\.c:\d+$/)
    .first()
    .waitFor();
  const calling = listing
    .getByRole('row')
    .filter({ has: page.locator('.badge', { hasText: /^call$/ }) });
  // What main() in free_list.c asks for, less the lists of one slot, which take another path.
  const trips = [...Array(100).keys()].flatMap((round) => (round % 10 ? [31 - (round % 16)] : []));
  const mean = trips.reduce((sum, count) => sum + count) / trips.length;
  assert.equal(await calling.first().getByRole('cell').first().innerText(), mean.toFixed(1));
});
