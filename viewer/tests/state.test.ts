// SPDX-License-Identifier: MIT
// What the page keeps over a reload and Back, the keyboard's focus, and processes of one name.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import type { Locator, Page } from 'playwright-core';
import { until } from './stage';
import { back, drawn, region, rowLabel, setting, stageForTests, visit } from './user';

const WORKERS = 30;
const JOBS = 60;

const stage = stageForTests();
let url = '';

/** Processes that are all called "worker", each with one thread "main". One job is a stall. */
before(async () => {
  const events = [...Array(WORKERS).keys()].flatMap((index) => {
    const own = { pid: 100 + index, tid: 100 + index };
    const jobs = [...Array(JOBS).keys()].map((id) => {
      const dur = own.pid === 125 && id === 40 ? 90_000 : 100 + id;
      return { ...own, ph: 'X', name: 'job', ts: 100_000 * id, dur, args: { id } };
    });
    return [
      { ...own, ph: 'M', name: 'process_name', args: { name: 'worker' } },
      { ...own, ph: 'M', name: 'thread_name', args: { name: 'main' } },
      ...jobs,
    ];
  });
  writeFileSync(join(stage.dir, 'pool.json'), JSON.stringify(events));
  stage.perfzone('import', 'pool.json', '-o', 'pool.pz');
  ({ url } = await stage.serve('view', 'pool.pz', '--no-browser'));
});

async function open(place: string): Promise<Page> {
  const page = await stage.newPage({ viewport: { width: 1200, height: 600 } });
  await page.goto(`${url}#/pool/${place}`);
  return page;
}

function firstJob(): string {
  const query = 'SELECT min(id) FROM zones';
  return stage.perfzone('sql', 'pool.pz', query, '--csv').trim().split(/\r?\n/)[1] ?? '';
}

function scrolledTo(scroller: Locator, top: number): Promise<void> {
  return until(
    `it is scrolled to ${top}`,
    async () => (await scroller.evaluate((element) => element.scrollTop)) === top,
  );
}

/** Returns once the page has noted the position. */
async function scroll(scroller: Locator, top: number): Promise<void> {
  await until('it has room to scroll', () =>
    scroller.evaluate((element, to) => {
      element.scrollTop = to;
      return Object.values(history.state as object).includes(to);
    }, top),
  );
}

test('one click leads to the worst stall, and Back returns', async () => {
  const page = await open('timeline');
  await page.getByRole('link', { name: 'Worst stall' }).click();
  const panel = region(page, 'Selected call');
  await panel.locator('.duration').getByText('90.0 ms').waitFor();
  await panel.getByText('main (worker pid 125)').waitFor();
  await page.getByRole('button', { name: 'worker pid 125' }).waitFor();
  await back(page);
  await panel.waitFor({ state: 'detached' });
  await drawn(page);

  await visit(page, `${url}#/pool/timeline?range=0..1000000000`);
  await page.getByRole('link', { name: 'Worst stall in the range' }).click();
  await page.getByText('No finished call stands out').waitFor();
});

test('a reload keeps the scroll position, and a fold over the selected call', async () => {
  const page = await open(`timeline?call=${firstJob()}`);
  await region(page, 'Arguments').waitFor();
  await page.getByRole('button', { name: 'worker pid 100' }).click();
  const folded = setting(page, 'toggled');
  await scroll(page.locator('.scroller'), 700);

  await page.reload();
  await region(page, 'Arguments').waitFor();
  await drawn(page);
  await scrolledTo(page.locator('.scroller'), 700);
  assert.ok(folded);
  assert.equal(setting(page, 'toggled'), folded);

  await page.keyboard.press(']');
  await page.getByRole('button', { name: 'worker pid 100', expanded: true }).waitFor();
});

test('a long page is where it was after a reload, and after Back', async () => {
  const page = await open('zone?zone=job');
  await scroll(page.locator('main'), 400);
  await page.reload();
  await scrolledTo(page.locator('main'), 400);
  await page.getByRole('navigation').getByRole('link', { name: 'Timeline' }).click();
  await rowLabel(page, 'main').first().waitFor();
  await back(page);
  await scrolledTo(page.locator('main'), 400);
});

test('the focus stays where the keyboard is at work', async () => {
  const page = await open(`timeline?call=${firstJob()}`);
  const focused = page.locator(':focus');
  await page.getByRole('button', { name: 'Next of this name' }).focus();
  for (const id of [1, 2]) {
    await page.keyboard.press('Enter');
    await region(page, 'Arguments').getByText(String(id), { exact: true }).waitFor();
    assert.match((await focused.getAttribute('aria-label')) ?? '', /^Next of this name/);
  }

  const menu = page.getByLabel('Colour by');
  await menu.focus();
  await page.keyboard.press('ArrowDown');
  await until('it is coloured by slowness', () => setting(page, 'colour') === 'slowness');
  assert.equal(await menu.and(focused).count(), 1);
  await page.keyboard.press('z');
  await region(page, 'Durations').waitFor();
  assert.equal(await page.locator('main:focus').count(), 1);
});

test('processes of one name are told apart', async () => {
  const page = await open('statistics');
  await page.getByLabel('Threads').selectOption({ label: 'main (worker pid 125)' });
  await page.getByRole('cell', { name: String(JOBS), exact: true }).waitFor();
  await page.getByRole('link', { name: 'job' }).click();
  await page.getByRole('row', { name: /main \(worker pid 125\) id=40 90\.0 ms/ }).waitFor();
});
