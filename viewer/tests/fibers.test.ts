// SPDX-License-Identifier: MIT
// The timeline on a recording of tests/runtime/fibers.c, and on one with colours and styles.
import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { rangeText } from '../src/time/viewport';
import { program, until } from './stage';
import {
  colourAt,
  drawn,
  pointAt,
  rowLabel,
  seeWritten,
  setting,
  stageForTests,
  watchWriting,
} from './user';

const stage = stageForTests();
let url = '';

before(async () => {
  stage.perfzone('record', '-o', 'jobs.pz', '--', program('runtime_fibers'), 'stacks');
  stage.perfzone('record', '-o', 'styled.pz', '--', program('runtime_late_values'), 'styled');
  ({ url } = await stage.serve('view', 'jobs.pz', 'styled.pz', '--no-browser'));
});

function zoneNamed(trace: string, name: string): { id: string; view: string } {
  const query = `SELECT id, start_ns, start_ns + duration_ns FROM zones WHERE name = '${name}'`;
  const row = stage.perfzone('sql', trace, query, '--csv').trim().split(/\r?\n/)[1] ?? '';
  const [id = '', from = '', to = ''] = row.split(',');
  return { id, view: rangeText({ from: BigInt(from), to: BigInt(to) }) };
}

test('fibers are shown by fiber, or under the threads that ran them', async () => {
  const page = await stage.newPage();
  const job = zoneNamed('jobs.pz', 'job_b');
  await page.goto(`${url}#/jobs/timeline?view=${job.view}`);
  await pointAt(page, 'a', 0.4, 'suspended');
  await pointAt(page, 'b', 0.4, 'job_b');

  await page.getByLabel('Fibers').last().selectOption('thread');
  const point = await pointAt(page, 'turn 1', 0.4, 'job_b');
  assert.equal(await rowLabel(page, 'b').count(), 0);
  await page.mouse.click(point.x, point.y);
  await until('the call is selected', () => setting(page, 'call') === job.id);
});

test('the program chooses colours, units and the order of groups', async () => {
  const page = await stage.newPage();
  await watchWriting(page);
  await page.goto(`${url}#/styled/timeline?view=${zoneNamed('styled.pz', 'green').view}`);
  await drawn(page);
  await seeWritten(page, /^4\.\d+ [kK]B$/);
  const groups = await page.locator('.row-label.group').allInnerTexts();
  assert.match(groups.join(' '), /Early[^]*Late/);
  const point = await pointAt(page, 'painter', 0.6, 'green');
  const [red = 0, green = 0, blue = 0] = await colourAt(page, { ...point, y: point.y + 2 });
  assert.ok(green > red + 80 && green > blue + 80, `${red} ${green} ${blue}`);
});
