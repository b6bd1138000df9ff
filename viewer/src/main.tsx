// SPDX-License-Identifier: MIT
// Starts the page.
import { createRoot } from 'react-dom/client';
import { App } from './App';
import './style/base.css';
import './style/shell.css';
import './style/pages.css';
import './style/timeline.css';
import './style/panel.css';
import './style/charts.css';

const root = document.getElementById('root');
if (root) createRoot(root).render(<App />);
