// Failures that are injected into clients' requests.

import { get, post, remove } from '../api.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { choices, t, term } from '../i18n.js';
import { ask, field, select } from '../parts/dialog.js';
import { namesOf } from '../parts/send.js';
import { badge, button, card, empty, heading, table } from '../parts/ui.js';

/** @typedef {Partial<ActiveFault['rule']>} Rule */

/** @type {[import('../i18n.js').Phrase, Rule][]} */
const EXAMPLES = [
  ['Fail the next three sends', { on: 'send', fault: 'busy', times: 3 }],
  ['Make sends slow', { on: 'send', fault: 'slow', delay: '2s' }],
  ['Deliver a message twice', { on: 'receive', fault: 'duplicate', times: 1 }],
  ['Lose a commit', { on: 'end_transaction', fault: 'disconnect', times: 1 }],
];

/** @type {View} */
export const faults = () => async (status) => {
  /** @type {ActiveFault[]} */
  const active = await get('faults');
  const none = empty(t('No fault is in force'), t('Every request is served as a healthy broker would.'));
  return [
    heading(t('Faults'), t('See how your application copes when the broker fails.'),
      active.length > 0 && button(t('Clear all'), () => remove('faults')),
      button(t('Inject a fault'), () => inject(status, {}), 'primary')),
    h('section.card', active.length === 0 ? none : table(active, (it) => String(it.id), [
      [t('Request'), ({ rule }) => term('operation', rule.on)],
      [t('Fault'), ({ rule }) => badge([term('fault', rule.fault), rule.delay && ` ${rule.delay}`], 'bad')],
      [t('Only for'), ({ rule }) =>
        [rule.topic, rule.group, rule.broker].filter(Boolean).join(' · ') || t('Any'), 'fill'],
      [t('Hits'), ({ hits, rule }) => `${number(hits)} / ${rule.times ?? '∞'}`, 'number'],
      ['', (it) => button(t('Remove'), () => remove(['faults', it.id]), 'small')],
    ])),
    card(t('Things to try'), h('div.actions.padded',
      EXAMPLES.map(([label, rule]) => button(t(label), () => inject(status, rule))))),
  ];
};

/** @param {Status} status @param {Rule} rule What the form starts with. */
async function inject(status, rule) {
  const [topics, groups] = await Promise.all([namesOf('topics'), namesOf('groups')]);
  ask(t('Inject a fault'), t('Inject'), [
    select(t('Request'), 'on', choices('operation'), rule.on),
    select(t('Fault'), 'fault', choices('fault'), rule.fault),
    field(t('Topic'), { name: 'topic', placeholder: t('Any') }, topics),
    field(t('Group'), { name: 'group', placeholder: t('Any') }, groups),
    select(t('Broker'), 'broker', [['', t('Any')], ...status.brokers.map((it) => [it.name])]),
    field(t('Times'), { name: 'times', type: 'number', min: 1, value: rule.times, placeholder: t('Until cleared') }),
    field(t('Delay, if slow'), { name: 'delay', value: rule.delay, placeholder: '2s' }),
  ], (form) => {
    const given = Object.fromEntries(Object.entries(form).filter(([, value]) => value));
    return post('faults', { ...given, times: form.times ? Number(form.times) : null });
  });
}
