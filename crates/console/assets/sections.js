// Every view: its address, its place in the sidebar and its shortcut.

import { clients } from './views/clients.js';
import { cluster } from './views/cluster.js';
import { deadLetters } from './views/dead-letters.js';
import { doctor } from './views/doctor.js';
import { faults } from './views/faults.js';
import { group, groups } from './views/groups.js';
import { message } from './views/message.js';
import { messages } from './views/messages.js';
import { overview } from './views/overview.js';
import { timers } from './views/timers.js';
import { topic, topics } from './views/topics.js';
import { transactions } from './views/transactions.js';
import { why } from './views/why.js';

/**
 * @typedef {object} Section
 * @property {string} name `#/name` opens `view`, and `#/name/…` opens `detail`.
 * @property {import('./i18n.js').Phrase} label
 * @property {string} key Pressed after `g`.
 * @property {View} view
 * @property {View} [detail]
 * @property {keyof Totals} [total] The number beside the label.
 */

/** @type {Section[][]} */
export const SECTIONS = [
  [
    { name: 'overview', label: 'Overview', key: 'o', view: overview },
    { name: 'messages', label: 'Messages', key: 'm', view: messages, detail: message, total: 'messages' },
    { name: 'topics', label: 'Topics', key: 't', view: topics, detail: topic, total: 'topics' },
    { name: 'groups', label: 'Groups', key: 'g', view: groups, detail: group, total: 'groups' },
    { name: 'clients', label: 'Clients', key: 'c', view: clients, total: 'clients' },
  ],
  [
    { name: 'timers', label: 'Timers and clock', key: 'i', view: timers, total: 'timers' },
    { name: 'transactions', label: 'Transactions', key: 'x', view: transactions, total: 'transactions' },
    { name: 'dead-letters', label: 'Dead letters', key: 'l', view: deadLetters, total: 'dead_letters' },
  ],
  [
    { name: 'why', label: 'Why?', key: 'w', view: why },
    { name: 'doctor', label: 'Doctor', key: 'd', view: doctor },
    { name: 'faults', label: 'Faults', key: 'f', view: faults, total: 'faults' },
    { name: 'cluster', label: 'Cluster', key: 'b', view: cluster },
  ],
];
