// SPDX-License-Identifier: MIT
// Tables and the pages made of them, on a recording of tests/viewer/tables.c and on made-up traces.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import type { Locator, Page } from 'playwright-core';
import { IS_FIREFOX, program, until } from './stage';
import { back, boxOf, region, stageForTests, tab, visit } from './user';

const LONG_NAME = `std::${'vector<'.repeat(60)}int${'>'.repeat(60)}::resize`;

const stage = stageForTests();
let url = '';

/** Each call is a name, a length in microseconds and a thread. They run one after another. */
function importCalls(trace: string, calls: [string, number, number?][]): void {
  let time = 0;
  const events = calls.map(([name, dur, tid = 1]) => {
    time += dur + 1;
    return { ph: 'X', name, pid: 1, tid, ts: time - dur, dur };
  });
  writeFileSync(join(stage.dir, 'calls.json'), JSON.stringify(events));
  stage.perfzone('import', 'calls.json', '-o', `${trace}.pz`);
}

function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

before(async () => {
  stage.perfzone('record', '-o', 'real.pz', '--', program('viewer_tables'));
  importCalls('many', [
    ['main', 300_000, 1],
    ['main', 100_000, 2],
    ...times(6000, (n): [string, number] => [`small ${n}`, 100]),
    ...times(5, (): [string, number] => ['least', 1]),
  ]);
  importCalls('old', [['dropped', 50], ...times(30, (): [string, number] => [LONG_NAME, 100])]);
  importCalls(
    'new',
    times(31, () => [LONG_NAME, 900]),
  );
  ({ url } = await stage.serve('view', 'real.pz', 'many.pz', 'old.pz', 'new.pz', '--no-browser'));
});

async function open(place: string, settings: Record<string, string> = {}): Promise<Page> {
  const page = await stage.newPage();
  await page.goto(`${url}#/${place}?${new URLSearchParams(settings).toString()}`);
  return page;
}

async function see(texts: Locator, expected: string[]): Promise<void> {
  let seen: string[] = [];
  await until('the table is right', async () => {
    seen = (await texts.allInnerTexts()).map((text) => text.trim());
    return isDeepStrictEqual(seen, expected);
  }).catch(() => assert.deepEqual(seen, expected));
}

function column(table: Locator, place: number): Locator {
  return table.locator(`tbody td:nth-child(${place})`);
}

test('64-bit integers, NaN, NULL and stray bytes reach the page exactly', async () => {
  const page = await open('real/statistics');
  await page.getByRole('link', { name: 'hard \\xff' }).click();
  const values = region(page, 'Duration against');
  const expected = {
    big: ['18446744073709551613', '18446744073709551614', '18446744073709551615'],
    low: ['-9223372036854775808', '-9223372036854775807', '-9223372036854775806'],
    real: ['0.1', 'inf', 'nan'],
    text: ['(null)', 'caf\\xe9', 'plain'],
  };
  for (const [name, labels] of Object.entries(expected)) {
    await values.getByLabel('Argument or counter').selectOption(name);
    const heading = values.getByRole('button', { name, exact: true });
    if ((await heading.locator('..').getAttribute('aria-sort')) !== 'ascending')
      await heading.click();
    await see(column(values, 1), labels);
    for (const label of labels) {
      await values.getByRole('cell', { name: label, exact: true }).click();
      await region(page, 'Calls').locator('.chip').getByText(`${name} = ${label}`).waitFor();
      await region(page, 'Calls').locator('[aria-busy="false"]').waitFor();
      await region(page, 'Calls').getByText('1 call', { exact: true }).waitFor();
    }
  }
});

const skip = IS_FIREFOX && "Playwright cannot read Firefox's downloads";

test('SQL shows and saves every value exactly', { skip }, async () => {
  const sql = `SELECT 9223372036854775807 AS a, -9007199254740993 AS b, 1e999 AS c, NULL AS d,
    CAST(x'61ff' AS TEXT) AS e, '\\udc80' AS f, '=1+1' AS g`;
  const page = await open('real/sql', { sql });
  await see(region(page, 'Result').locator('td'), [
    '9223372036854775807',
    '-9007199254740993',
    'Infinity',
    'NULL',
    'a\\xff',
    '\\udc80',
    '=1+1',
  ]);

  const save = async (name: string) => {
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('link', { name }).click(),
    ]);
    return readFileSync(await download.path(), 'utf8');
  };
  assert.equal(await save('Save as CSV'), stage.perfzone('sql', 'real.pz', sql, '--csv'));
  assert.deepEqual(
    JSON.parse(await save('Save as JSON')),
    JSON.parse(stage.perfzone('sql', 'real.pz', sql, '--json')),
  );
});

test('a query that is being written outlasts a reload', async () => {
  const page = await open('real/sql');
  await page.getByLabel('Query').fill('SELECT half');
  await page.reload();
  assert.equal(await page.getByLabel('Query').inputValue(), 'SELECT half');
});

test('a rare, slow value is found also among more calls than are sampled', async () => {
  const events = times(200_000, (n) => {
    const isRare = n % 40_000 === 7;
    const args = { url: isRare ? `/rare/${n}` : `/common/${n % 30}` };
    return {
      ph: 'X',
      name: 'get',
      pid: 1,
      tid: 1,
      ts: 100_000 * n,
      dur: isRare ? 90_000 : 1,
      args,
    };
  });
  writeFileSync(join(stage.dir, 'web.json'), JSON.stringify(events));
  stage.perfzone('import', 'web.json', '-o', 'web.pz');
  const server = await stage.serve('view', 'web.pz', '--no-browser');
  const page = await stage.newPage();
  await page.goto(`${server.url}#/web/zone?zone=get`);
  const rare = region(page, 'Duration against').getByRole('row', { name: '/rare/' });
  await see(
    rare.locator('td:nth-child(3)'),
    times(5, () => '90.0 ms'),
  );
});

test('a rare, slow value is listed, and so is the rest', async () => {
  const page = await open('real/zone', { zone: 'lookup', against: 'arg:key' });
  const values = region(page, 'Duration against');
  await values.getByRole('cell', { name: 'key40', exact: true }).waitFor();
  await see(values.getByRole('row', { name: 'all other values' }).getByRole('cell').nth(1), [
    '170',
  ]);
  await values.getByLabel('Argument or counter').selectOption('code');
  await column(values, 1).getByText('40', { exact: true }).click();
  await see(region(page, 'Calls').locator('tbody .mono'), ['key=key40 code=40 n=400']);
});

test('sorting and filtering reach the rows that were not fetched', async () => {
  const page = await open('many/statistics');
  await page.getByText(/only the first 5,?000 of 6,?002 rows/).waitFor();
  await page.getByRole('button', { name: 'Calls' }).click();
  await see(page.locator('tbody .zone-link').first(), ['least']);
  await page.getByRole('button', { name: 'Total' }).click();
  await page.getByLabel('Filter').fill('LEAST');
  await see(page.locator('tbody .zone-link'), ['least']);
  await page.getByRole('link', { name: 'least' }).click();
  await back(page);
  await see(page.locator('tbody .zone-link'), ['least']);

  await visit(page, `${url}#/real/zone?zone=lookup`);
  const calls = region(page, 'Calls');
  await calls.getByRole('button', { name: 'Start' }).click();
  await see(
    calls.locator('tbody .mono'),
    times(50, (n) => `key=key${n % 40} code=${n % 40} n=${n}`),
  );

  const sql =
    'WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT 12000) SELECT n FROM c;';
  await visit(page, `${url}#/real/sql?sql=${encodeURIComponent(sql)}`);
  await region(page, 'Result').getByRole('button', { name: 'n', exact: true }).click();
  await see(region(page, 'Result').locator('td').first(), ['12000']);
});

test("the flame graph's figures are of all zones, on the chosen thread", async () => {
  const page = await open('many/flame');
  await page.getByRole('button', { name: 'all 1.00 s' }).waitFor();
  await page.getByRole('button', { name: 'smaller ones 600 ms' }).waitFor();
  await page.getByRole('button', { name: 'main' }).hover();
  await see(page.locator('.flame-caption > span'), [
    '400 ms',
    '40% of all',
    '400 ms self',
    '2 calls',
  ]);
  await page.getByLabel('Threads').selectOption({ index: 2 });
  await see(page.locator('.flame-caption > span'), [
    '100 ms',
    '100% of all',
    '100 ms self',
    '1 call',
  ]);
});

test("a source line's row opens that line's figures", async () => {
  const page = await open('real/statistics', { by: 'site', filter: 'twice' });
  for (const calls of ['3', '7']) {
    await page
      .getByRole('row', { name: new RegExp(`tables.c:\\d+ ${calls} `) })
      .getByRole('link')
      .click();
    await see(page.locator('.figures dd').first(), [calls]);
    await back(page);
  }
});

test('a comparison links to the run that has the zone, and fits the screen', async () => {
  const page = await open('real/compare', { before: 'old', after: 'new' });
  const zones = region(page, 'Zones');
  const last = await boxOf(zones.locator('th').last());
  assert.ok(last.x + last.width <= 1400, 'the last column is on the screen');
  for (const [zone, calls] of [
    [LONG_NAME, '31'],
    ['dropped', '1'],
  ] as const) {
    await zones.getByRole('link', { name: zone }).click({ position: { x: 20, y: 5 } });
    await see(page.locator('.figures dd').first(), [calls]);
    await back(page);
  }
  await region(page, 'Before').getByRole('checkbox', { name: 'new' }).click();
  await region(page, 'After').getByRole('checkbox', { name: 'new', checked: false }).waitFor();
});

test('the memory page says who held the memory at its peak', async () => {
  const zones = region(await open('real/memory'), 'Memory by zone');
  await zones.getByRole('button', { name: 'Held at peak' }).click();
  await see(column(zones, 1), ['hoard', 'keep', 'churn']);
  // A second process hoards too, but has the lower peak.
  await see(column(zones, 3), ['2', '1', '20']);
  await see(zones.locator('tbody td:last-child'), ['5.00 kB', '100 B', '0 B']);
});

test('sections that the viewer has no code for are on the report page', async () => {
  const page = await open('real/timeline');
  await tab(page, 'Report');
  await region(page, 'Plots')
    .getByRole('row', { name: /^level .*1234567/ })
    .waitFor();
  await region(page, 'Messages').getByRole('link', { name: 'Show' }).click();
  await region(page, 'Selected call').getByRole('heading', { name: 'done' }).waitFor();
});
