// Who sends to what, and who reads it: four columns of boxes, joined by lines.
//
// Boxes are spread evenly over a column's height, so a line's ends follow from their places in
// the columns, and nothing has to be measured.

import { h } from '../dom.js';
import { compact, rate } from '../format.js';
import { t } from '../i18n.js';
import { href } from '../router.js';
import { badge } from './ui.js';

const MOST_BOXES = 8;
/** A lag of less than this many seconds' traffic is ordinary. */
const TOLERATED_SECONDS = 3;

/**
 * @typedef {object} Box
 * @property {string} name
 * @property {string} address
 * @property {Child} detail
 * @property {boolean} isActive
 * @property {string[]} sources The boxes that it is joined to, in the column nearer to the topics.
 * @typedef {{ title: string, view: string, boxes: Box[], total: number }} Layer
 */

/** @param {GroupSummary} group */
export const isBehind = (group) => group.lag > Math.max(10, TOLERATED_SECONDS * group.rate);

/** @param {Client[]} clients @param {Page<TopicSummary>} topics @param {Page<GroupSummary>} groups */
export function picture(clients, topics, groups) {
  // Among topics without traffic, those that have a client come first.
  const used = new Set(clients.flatMap((it) => [...it.sends, ...it.consumes.flatMap((group) => group.topics)]));
  const candidates = topics.items.toSorted((a, b) => Number(used.has(b.name)) - Number(used.has(a.name)));
  const topicLayer = layer(t('Topics'), 'topics', candidates.map(topicBox));
  // Lines cross less if a producer's topics are together.
  const sender = (/** @type {Box} */ topic) => clients.findIndex((it) => it.sends.includes(topic.name));
  topicLayer.boxes.sort((a, b) => sender(b) - sender(a));
  const groupLayer = layer(t('Groups'), 'groups', groups.items.map(groupBox), topicLayer);
  const producers = clients.filter((it) => it.sends.length > 0 || it.producer_groups.length > 0);
  const consumers = clients.filter((it) => it.consumes.length > 0);
  const producerLayer = layer(t('Producers'), 'clients',
    producers.map((it) => clientBox(it, it.sends)), topicLayer);
  const consumerLayer = layer(t('Consumers'), 'clients',
    consumers.map((it) => clientBox(it, it.consumes.map(({ group }) => group))), groupLayer);
  const layers = [producerLayer, topicLayer, groupLayer, consumerLayer];
  return h('div.scroll', h('div.picture',
    layers.map(({ title, view, boxes, total }) => h('h3', title, total > boxes.length
      && h('a', { href: href([view]) }, t('{count} more', { count: compact(total - boxes.length) })))),
    column(producerLayer), lines(producerLayer, topicLayer, 'leftwards'),
    column(topicLayer), lines(groupLayer, topicLayer),
    column(groupLayer), lines(consumerLayer, groupLayer),
    column(consumerLayer)));
}

/** @param {TopicSummary} topic @returns {Box} */
function topicBox(topic) {
  const detail = `${rate(topic.rate)} · ${t('{count} stored', { count: compact(topic.messages) })}`;
  const { name } = topic;
  return { name, address: href(['topics', name]), detail, isActive: topic.rate > 0, sources: [] };
}

/** @param {GroupSummary} group @returns {Box} */
function groupBox(group) {
  const { name, lag, dead_letters: dead } = group;
  const detail = [
    group.online > 0 ? rate(group.rate) : t('offline'),
    isBehind(group) && badge(t('lag {count}', { count: compact(lag) }), 'warn'),
    dead > 0 && badge(t('{count} dead', { count: compact(dead) }), 'bad'),
  ];
  return { name, address: href(['groups', name]), detail, isActive: group.rate > 0, sources: group.topics };
}

/** @param {Client} client @param {string[]} sources @returns {Box} */
function clientBox(client, sources) {
  const name = client.client_id ?? client.address;
  return { name, address: href(['clients'], { filter: name }), detail: kindOf(client), isActive: true, sources };
}

/** @param {Client} client */
export function kindOf({ protocol, language }) {
  const name = protocol === 'grpc' ? 'gRPC' : 'Remoting';
  return /^other$/i.test(language) ? name : `${name} · ${language}`;
}

/**
 * The boxes that matter most, each as near as can be to those of `inner` that it is joined to.
 * @param {string} title @param {string} view @param {Box[]} all @param {Layer} [inner]
 * @returns {Layer}
 */
function layer(title, view, all, inner) {
  const ranked = all.map((box) => {
    const places = (inner?.boxes ?? []).flatMap((it, index) => (box.sources.includes(it.name) ? [index] : []));
    const place = places.length > 0 ? places.reduce((a, b) => a + b) / places.length : MOST_BOXES;
    return { box, place, weight: 2 * Number(places.length > 0) + Number(box.isActive) };
  });
  const shown = ranked.sort((a, b) => b.weight - a.weight).slice(0, MOST_BOXES);
  shown.sort((a, b) => a.place - b.place || a.box.name.localeCompare(b.box.name));
  return { title, view, boxes: shown.map((it) => it.box), total: all.length };
}

/** @param {Layer} it */
function column({ view, boxes }) {
  return h('div.boxes', { class: view }, boxes.length === 0 && h('span.box.vacant', t('None yet')),
    boxes.map(({ name, address, detail }) => h('a.box', { 'data-key': name, href: address, title: name },
      h('strong', name), h('span', detail))));
}

/** @param {Layer} outer @param {Layer} inner @param {'leftwards'} [side] Where `outer` is. */
function lines(outer, inner, side) {
  const middle = (/** @type {Layer} */ { boxes }, /** @type {Box} */ box) =>
    100 * (boxes.indexOf(box) + 0.5) / boxes.length;
  const paths = outer.boxes.map((box) => inner.boxes.filter((it) => box.sources.includes(it.name)).map((source) => {
    const ends = [middle(inner, source), middle(outer, box)];
    const [left, right] = side ? ends.reverse() : ends;
    const isFlowing = box.isActive && source.isActive;
    return h('path', { class: isFlowing && 'flowing', d: `M0 ${left}C50 ${left} 50 ${right} 100 ${right}` });
  }));
  return h('svg.lines', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' }, paths);
}
