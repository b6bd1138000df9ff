// SPDX-License-Identifier: MIT
// What a person does on the page and sees there.
import assert from 'node:assert/strict';
import { after, afterEach } from 'node:test';
import type { Locator, Page } from 'playwright-core';
import { type TimeRange, parseRange } from '../src/time/viewport';
import { IS_FIREFOX, Stage, until } from './stage';

/** A stage for one file of tests, each of which fails if a page complained. */
export function stageForTests(): Stage {
  const stage = new Stage();
  afterEach(async () => {
    await stage.closePages();
    assert.deepEqual(stage.complaints.splice(0), []);
  });
  after(() => stage.close());
  return stage;
}

export function setting(page: Page, name: string): string | null {
  return new URLSearchParams(new URL(page.url()).hash.replace(/^[^?]*/, '')).get(name);
}

/** Goes to another fragment of the open page. In Firefox, page.goto() would wait for a load. */
export async function visit(page: Page, address: string): Promise<void> {
  await navigate(page, address);
}

/** As page.goBack(), which has the same trouble. */
export async function back(page: Page): Promise<void> {
  await navigate(page, null);
}

function navigate(page: Page, address: string | null): Promise<void> {
  return page.evaluate(
    (to) =>
      new Promise<void>((done) => {
        addEventListener('hashchange', () => done(), { once: true });
        if (to === null) history.back();
        else location.assign(to);
      }),
    address,
  );
}

/** Waits until the timeline stands still, with all that it shows fetched. */
export async function drawn(page: Page): Promise<void> {
  await page.locator('canvas.tracks').waitFor();
  await page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  );
  await page.locator('canvas.tracks[aria-busy="false"]').waitFor();
}

/** Waits for the URL's view to be one that `accept` likes. */
export async function viewWhere(
  page: Page,
  accept: (view: TimeRange) => boolean,
): Promise<TimeRange> {
  let view = { from: 0n, to: 0n };
  await until(`the view satisfies ${accept.toString()}`, () => {
    const parsed = parseRange(setting(page, 'view') ?? undefined);
    view = parsed ?? view;
    return parsed !== null && accept(parsed);
  });
  return view;
}

export async function boxOf(locator: Locator) {
  const box = await locator.boundingBox();
  assert.ok(box, 'it is not on the page');
  return box;
}

export function region(page: Page, name: string): Locator {
  return page.getByRole('region', { name, exact: true });
}

export function rowLabel(page: Page, name: string): Locator {
  return page.locator('.row-label.track').filter({ has: page.getByText(name, { exact: true }) });
}

export async function tab(page: Page, name: string): Promise<void> {
  await page.getByRole('navigation').getByRole('link', { name }).click();
}

/** Moves the pointer down a row, at a share of the width, until the tooltip has that text. */
export async function pointAt(
  page: Page,
  row: string,
  place: number,
  text: string,
): Promise<{ x: number; y: number }> {
  const point = { x: 0, y: 0 };
  await until(`the row of ${row} has the tooltip ${text}`, async () => {
    await drawn(page);
    const label = await boxOf(rowLabel(page, row).first());
    const canvas = await boxOf(page.locator('canvas.tracks'));
    point.x = canvas.x + canvas.width * place;
    for (point.y = label.y + 5; point.y < label.y + label.height; point.y += 6) {
      await page.mouse.move(point.x, point.y);
      await page.evaluate(
        () => new Promise((done) => requestAnimationFrame(() => setTimeout(done))),
      );
      if ((await page.getByRole('tooltip').allInnerTexts()).join().includes(text)) return true;
    }
    return false;
  });
  return point;
}

export async function doubleClick(page: Page, x: number, y: number): Promise<void> {
  // Playwright's two presses would reach Firefox as separate clicks, with no such event.
  await page.mouse.click(x, y, { clickCount: IS_FIREFOX ? 1 : 2 });
  if (IS_FIREFOX) await page.dispatchEvent('body', 'dblclick', { clientX: x, clientY: y });
}

export async function drag(page: Page, over: Locator, from: number, to: number): Promise<void> {
  await over.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await boxOf(over);
  await page.mouse.move(x + width * from, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width * to, y + height / 2, { steps: 3 });
  await page.mouse.up();
}

/** Makes the page note what its canvases write, for seeWritten(). It comes before goto(). */
export async function watchWriting(page: Page): Promise<void> {
  await page.addInitScript(() => {
    const written = new Set<string>();
    const { prototype } = CanvasRenderingContext2D;
    prototype.fillText = new Proxy(Reflect.get(prototype, 'fillText'), {
      apply: (write, context, words: [string, number, number]) => {
        written.add(words[0]);
        Reflect.apply(write, context, words);
      },
    });
    Object.assign(window, { written });
  });
}

export async function seeWritten(page: Page, text: RegExp): Promise<void> {
  await until(`a canvas says ${text.source}`, async () => {
    const texts = await page.evaluate(() => [...(Reflect.get(window, 'written') as Set<string>)]);
    return texts.some((one) => text.test(one));
  });
}

/** The colour of the timeline's canvas at a point of the page. */
export function colourAt(page: Page, point: { x: number; y: number }): Promise<number[]> {
  return page.locator('canvas.tracks').evaluate((canvas: HTMLCanvasElement, { x, y }) => {
    const { left, top } = canvas.getBoundingClientRect();
    const copy = new OffscreenCanvas(1, 1).getContext('2d');
    copy?.drawImage(
      canvas,
      Math.round((left - x) * devicePixelRatio),
      Math.round((top - y) * devicePixelRatio),
    );
    return [...(copy?.getImageData(0, 0, 1, 1).data.slice(0, 3) ?? [])];
  }, point);
}
