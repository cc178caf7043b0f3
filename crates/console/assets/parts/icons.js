// Line icons, each one path on a grid of 24.

import { h } from '../dom.js';

const RING = 'M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0';

/** @type {Record<string, string>} */
const PATHS = {
  overview: 'M3 9h5v6H3zM16 3h5v6h-5zM16 15h5v6h-5zM8 12h4M16 6h-4v12h4',
  messages: 'M3 5h18v14H3zM3 7l9 6 9-6',
  topics: 'M3 7h18v10H3zM8 7v10M12.5 7v10M17 7v10',
  groups: 'M6 8a3 3 0 1 0 6 0a3 3 0 1 0-6 0M3 20a6 6 0 0 1 12 0M16 5a3 3 0 0 1 0 6M18 15a6 6 0 0 1 3 5',
  clients: 'M5 5h14v11H5zM2 20h20',
  timers: `${RING}M12 7v5l3 2`,
  transactions: 'M4 8h15l-4-4M20 16H5l4 4',
  'dead-letters': 'M3 4h18v4H3zM5 8v12h14V8M10 12l4 4M14 12l-4 4',
  why: `${RING}M9.5 9.5a2.5 2.5 0 1 1 4 2c-1 .7-1.5 1-1.5 2M12 17v.01`,
  doctor: 'M2 13h5l3-8 4 14 3-6h5',
  faults: 'M14 2L5 14h6l-1 8 9-12h-6z',
  cluster: 'M3 4h18v6H3zM3 14h18v6H3zM7 7v.01M7 17v.01',
  search: 'M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20',
  keyboard: 'M2 6h20v12H2zM6 10v.01M10 10v.01M14 10v.01M18 10v.01M8 14h8',
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  send: 'M4 4l17 8-17 8 3-8zM7 12h6',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  close: 'M6 6l12 12M18 6L6 18',
};

/** @param {string} name */
export function icon(name) {
  return h('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': 'true' }, h('path', { d: PATHS[name] }));
}
