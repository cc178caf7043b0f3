// The rate and the lag of the cluster, a topic or a group, over time.

import { get } from '../api.js';
import { h } from '../dom.js';
import { compact, moment, now, number, rate, span } from '../format.js';
import { t } from '../i18n.js';
import { card, tabs } from './ui.js';

const WINDOWS = new Map([['1m', 60_000], ['1h', 3_600_000], ['1d', 86_400_000]]);
const MOST_LAG_SAMPLES = 3600;

/** @typedef {[at: number, value: number]} Point */
/** @typedef {{ label: string, tone: Tone, latest: string, points: Point[] }} Series */

/** The cluster knows only the present lag, so the page keeps what it saw. @type {Map<string, Point[]>} */
const lagSeen = new Map();

/** @param {{ topic?: string, group?: string }} scope @param {Route} route */
export async function plots(scope, { query }) {
  const window = WINDOWS.has(query.window) ? query.window : '1m';
  const length = WINDOWS.get(window) ?? 0;
  /** @type {Traffic} */
  const traffic = await get('traffic', { ...scope, window });
  const key = JSON.stringify(scope);
  const lags = lagSeen.get(key)?.slice(-MOST_LAG_SAMPLES) ?? [];
  lags.push([now, traffic.lag]);
  lagSeen.set(key, lags);

  // The last step is still running. A second that has just begun would look like a drop.
  const steps = window === '1m' ? traffic.points.slice(0, -1) : traffic.points;
  /** @param {string} label @param {Tone} tone @param {'stored' | 'delivered'} count @returns {Series} */
  function series(label, tone, count) {
    /** @type {Point[]} */
    const points = steps.map((it) =>
      [it.at, it[count] / (Math.max(1000, Math.min(traffic.step_ms, now - it.at)) / 1000)]);
    return { label, tone, points, latest: rate(points.at(-1)?.[1] ?? 0) };
  }
  const rates = [series(t('Incoming'), 'busy', 'stored'), series(t('Delivered'), 'good', 'delivered')];
  const recent = lags.filter(([at]) => at >= now - length);
  /** @type {Series} */
  const lag = { label: t('Not yet consumed'), tone: 'warn', latest: number(traffic.lag), points: recent };
  return h('div.columns',
    card(t('Messages a second'), plot(rates, steps[0].at, steps[steps.length - 1].at, length),
      tabs('window', window, [...WINDOWS].map(([name, millis]) => [name, span(millis)]))),
    card(t('Lag'), plot([lag], recent[0][0], now, now - recent[0][0])));
}

/** A round number that is at least `value`, and whose half is round too. @param {number} value */
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return magnitude * ([2, 4, 6, 8].find((it) => it * magnitude >= value) ?? 10);
}

/** @param {Series[]} all @param {number} from @param {number} to @param {number} length */
function plot(all, from, to, length) {
  const top = ceiling(Math.max(...all.flatMap((it) => it.points.map(([, value]) => value))));
  const x = (/** @type {number} */ at) => (to > from ? 100 * (at - from) / (to - from) : 0);
  /** @param {Series} series */
  function draw({ tone, points }) {
    const line = points.map(([at, value]) => `${x(at).toFixed(2)} ${(100 - 100 * value / top).toFixed(2)}`);
    const d = `M${line.join('L')}H100`;
    return [h('path.area', { class: tone, d: `${d}V100H0Z` }), h('path.line', { class: tone, d })];
  }
  // Each strip shows its values under the pointer.
  const { points } = all[0];
  const every = Math.ceil(points.length / 60);
  const width = 100 * every / Math.max(1, points.length - 1);
  const strips = points.map(([at], index) => index % every === 0
    && h('rect', { x: (x(at) - width / 2).toFixed(2), width, height: 100 }, h('title',
      [moment(at), ...all.map((it) => `${it.label}: ${number(it.points[index][1])}`)].join('\n'))));
  const label = all.map((it) => `${it.label} ${it.latest}`).join(', ');
  return h('figure.plot',
    h('div.scale', [top, top / 2, 0].map((value) => h('span', compact(value)))),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': label },
      h('path.grid', { d: 'M0 0H100M0 50H100M0 100H100' }), all.map(draw), strips),
    h('figcaption',
      h('span', length >= 1000 && t('{span} ago', { span: span(length) })),
      h('span.list', all.map((it) => h('span.dot', { class: it.tone }, it.label, h('strong', it.latest)))),
      h('span', t('now'))));
}
