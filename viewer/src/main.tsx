// SPDX-License-Identifier: MIT
// Starts the page.
import { createRoot } from 'react-dom/client';
import './style/base.css';

const root = document.getElementById('root');
if (root) createRoot(root).render(<h1>perfzone</h1>);
