// SPDX-License-Identifier: MIT
// The viewer on traces from elsewhere: Chrome's JSON and Intel PT.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import type { Call, PtDisassembly as Disassembly, PtPaths as Paths } from '../src/api/answers';
import { formatNumber } from '../src/quantities';
import { program } from './stage';
import {
  doubleClick,
  drawn,
  pointAt,
  region,
  rowLabel,
  stageForTests,
  viewWhere,
  visit,
} from './user';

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
  await doubleClick(page, found.x, found.y);
  const near = await viewWhere(
    page,
    ({ from, to }) => from <= late && to >= late + 3n && to - from < 50n,
  );
  const place = (Number(late + 1n - near.from) + 0.5) / Number(near.to - near.from);
  const first = await pointAt(page, 'sleeper', place, 'first');
  await doubleClick(page, first.x, first.y);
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

test('a sweep over an argument shows as a trend', async () => {
  const events = Array.from({ length: 400 }, (_, n) => {
    return { ph: 'X', name: 'sort', pid: 1, tid: 1, ts: 1000 * n, dur: 10 + n, args: { n } };
  });
  writeFileSync(join(stage.dir, 'sweep.json'), JSON.stringify(events));
  stage.perfzone('import', 'sweep.json', '-o', 'sweep.pz');
  const { url } = await stage.serve('view', 'sweep.pz', '--no-browser');
  const page = await stage.newPage();
  await page.goto(`${url}#/sweep/zone?zone=sort`);
  await region(page, 'Trends').getByText('slower as argument n rises').waitFor();
});

test('folded stacks give a flame graph of counts, with no times', async () => {
  writeFileSync(join(stage.dir, 'counts.folded'), 'main;parse 30\nmain 10\n');
  stage.perfzone('import', 'counts.folded', '-o', 'counts.pz');
  const { url } = await stage.serve('view', 'counts.pz', '--no-browser');
  const page = await stage.newPage();
  await page.goto(`${url}#/counts/flame`);
  await region(page, 'Sampled functions').getByText('Width is counts').waitFor();
  await region(page, 'Hot lines').waitFor();
});

const skip = process.arch !== 'x64' && 'Intel PT needs x86-64';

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

test('paths and instructions have the cycles that the command gives', { skip }, async () => {
  stage.run('pt_make_trace', program('pt_workload'), 'walk.data', '50000', '1');
  stage.perfzone('import', 'walk.data', '-o', 'walk.pz');
  const ask = (...words: string[]): unknown =>
    JSON.parse(
      stage.perfzone('pt', 'paths', 'walk.pz', '--function', 'hash_0', '--json', ...words),
    );
  const [{ cycles } = { cycles: null }] = (ask() as Paths).paths;
  const ran = (ask('--path', '1') as Disassembly).instructions.filter(({ runs }) => runs > 0);
  assert.ok(cycles && ran.some((one) => (one.cycles ?? 0) > 0));

  const { url } = await stage.serve('view', 'walk.pz', '--no-browser');
  const page = await stage.newPage();
  await page.goto(`${url}#/walk/zone?zone=hash_0`);
  await region(page, 'Paths').getByRole('link', { name: 'Path 1', exact: true }).click();
  await page.getByRole('button', { name: 'Only what ran' }).click();
  const listing = region(page, 'Disassembly');
  assert.equal(await listing.locator('th').nth(1).innerText(), 'Cycles / call');
  assert.deepEqual(
    await listing.locator('tbody tr:not(.source) td:nth-child(2)').allInnerTexts(),
    ran.map((one) => formatNumber(one.cycles)),
  );
  assert.equal(
    await region(page, 'Paths').locator('tr.chosen td').nth(3).innerText(),
    `${formatNumber(cycles.mean)} (${cycles.min} to ${formatNumber(cycles.max)})`,
  );
});

test('paths follow the chosen range, and a comparison lists instructions', { skip }, async () => {
  for (const [trace, name] of [
    ['plain', 'free_list'],
    ['guarded', 'free_list_hardened'],
  ] as const) {
    stage.perfzone(
      'pt',
      'record',
      '--step',
      '--function',
      'shuffle',
      '-o',
      `${trace}.data`,
      '--',
      program(name),
    );
    stage.perfzone('import', `${trace}.data`, '-o', `${trace}.pz`);
  }
  const { url } = await stage.serve('view', 'plain.pz', 'guarded.pz', '--no-browser');
  const ask = async (route: string): Promise<unknown> =>
    (await fetch(`${url}api/v1/sessions/plain/${route}`)).json();
  // Counted from the calls, a range that holds them all gives what the import noted.
  assert.deepEqual(
    await ask(`pt/paths?name=shuffle&to=${10 ** 12}`),
    await ask('pt/paths?name=shuffle'),
  );

  const { calls } = (await ask('calls?name=shuffle&sort=start')) as { calls: Call[] };
  const page = await stage.newPage();
  await page.goto(`${url}#/plain/zone?zone=shuffle&range=0..${BigInt(calls[20]?.start ?? 0) + 1n}`);
  await region(page, 'Paths').getByText('20 calls').waitFor();
  const counts = await region(page, 'Paths').locator('tbody td:nth-child(2)').allInnerTexts();
  assert.deepEqual(counts.map(Number), [18, 2]);

  await visit(page, `${url}#/guarded/compare?before=plain`);
  await page
    .getByRole('region', { name: /^Functions/ })
    .getByRole('cell', { name: 'random_below' })
    .click();
  await region(page, 'Instructions')
    .getByRole('row', { name: /fs:\[0x28\].*inserted by the compiler/ })
    .first()
    .waitFor();
});
