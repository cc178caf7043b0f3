// The whole cluster at a glance.

import { get } from '../api.js';
import { h } from '../dom.js';
import { t } from '../i18n.js';
import { picture } from '../parts/picture.js';
import { plots } from '../parts/plots.js';
import { snippet } from '../parts/snippet.js';
import { card, empty, heading } from '../parts/ui.js';
import { href } from '../router.js';

/** The picture chooses the busiest from among this many. */
const CANDIDATES = { limit: 10_000 };

/** @type {View} */
export const overview = (route) => async (status) => {
  const title = heading(t('Overview'), t('Who sends, who reads, and how far behind they are.'));
  const { totals } = status;
  if (totals.topics + totals.groups + totals.clients === 0) {
    const hint = t('Point any RocketMQ client at it, and its traffic shows here. For a tour, run `minimq demo`.');
    return [title, h('section.card', empty(t('The cluster is ready'), hint, snippet('produce', status)))];
  }
  /** @type {[Client[], Page<TopicSummary>, Page<GroupSummary>, Finding[], Child]} */
  const [clients, topics, groups, findings, traffic] = await Promise.all([
    get('clients'), get('topics', CANDIDATES), get('groups', CANDIDATES), get('doctor'), plots({}, route),
  ]);
  const warnings = findings.filter((it) => it.severity === 'warning').length;
  const stopped = status.brokers.filter((it) => !it.running).length;
  /** @param {number} count @param {import('../i18n.js').Phrase} phrase @param {string} view @param {Tone} tone */
  const alert = (count, phrase, view, tone) =>
    count > 0 && h('a.badge', { class: tone, href: href([view]) }, t(phrase, { count }));
  const alerts = h('div.actions',
    alert(stopped, 'Stopped brokers: {count}', 'cluster', 'bad'),
    alert(totals.faults, 'Faults in force: {count}', 'faults', 'bad'),
    alert(warnings, 'Doctor’s warnings: {count}', 'doctor', 'warn'));
  return [title, card(t('Message flow'), picture(clients, topics, groups), alerts), traffic];
};
