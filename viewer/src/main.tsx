// SPDX-License-Identifier: MIT
// Starts the page.
import { flushSync } from 'react-dom';
import { createRoot } from 'react-dom/client';
import { withEarlyAnswers } from './api/early';
import { App } from './App';
import { askEarly } from './opening';
import { keepFocusIn } from './state/focus';
import './style/base.css';
import './style/shell.css';
import './style/pages.css';
import './style/timeline.css';
import './style/panel.css';
import './style/charts.css';
import './style/fleet.css';

async function start(element: HTMLElement): Promise<void> {
  const asking = askEarly();
  const root = createRoot(element);
  keepFocusIn(element);
  withEarlyAnswers(await asking, () => flushSync(() => root.render(<App />)));
}

const element = document.getElementById('root');
// A request made from the top of the script has a browser with a debugger parse all of it again.
if (element) queueMicrotask(() => void start(element));
