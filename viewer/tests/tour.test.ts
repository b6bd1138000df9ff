// SPDX-License-Identifier: MIT
// Every page, on the trace that a newcomer sees first: the demo's.
import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { program, until } from './stage';
import { drawn, region, stageForTests, tab } from './user';

const stage = stageForTests();
let url = '';

before(async () => {
  stage.perfzone('record', '-o', 'demo.pz', '--', program('game_server'), '--seconds', '1');
  ({ url } = await stage.serve('view', 'demo.pz', '--no-browser'));
});

test('every tab has its content, and no failure', async () => {
  const page = await stage.newPage();
  await page.goto(url);
  await drawn(page);
  const expected = {
    Timeline: 'worker 1',
    Statistics: 'handle_request',
    'Flame graph': 'physics',
    Locks: 'market',
    Memory: 'replay',
    Overhead: 'Cost of recording',
    Report: 'queue depth',
    Compare: /run|session/,
    SQL: 'Run',
  };
  assert.deepEqual(await page.locator('.tabs a').allInnerTexts(), Object.keys(expected));
  for (const [name, text] of Object.entries(expected)) {
    await tab(page, name);
    await page.locator('main').getByText(text).first().waitFor();
    await until(`${name} is whole`, async () => !(await page.locator('[aria-busy=true]').count()));
    assert.deepEqual(await page.getByRole('alert').allInnerTexts(), [], name);
  }
});

test('the worst stall leads on to why', async () => {
  const page = await stage.newPage();
  await page.goto(url);
  await page.getByRole('link', { name: 'Worst stall' }).click();
  await region(page, 'Selected call').getByRole('link', { name: 'Why?' }).click();
  await region(page, 'Why are some calls slow?').locator('.finding').first().waitFor();
});
