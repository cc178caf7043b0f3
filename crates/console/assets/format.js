// Numbers, sizes and times, for people.

import { isChinese, t } from './i18n.js';

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
/** @type {[seconds: number, english: string, chinese: string][]} */
const UNITS = [[86400, 'd', '天'], [3600, 'h', '小时'], [60, 'm', '分'], [1, 's', '秒']];

/** The cluster's time at the last poll. In a container it can be far from the browser's. */
export let now = Date.now();

/** @param {number} at */
export function setClusterTime(at) {
  now = at;
}

export const number = WHOLE.format;
export const compact = COMPACT.format;

/** @param {number} perSecond */
export const rate = (perSecond) => t('{count}/s', { count: compact(perSecond) });

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${number(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

/** Its two largest units, such as `2h 5m`. @param {number} millis */
export function span(millis) {
  let left = Math.max(0, Math.round(millis / 1000));
  const largest = UNITS.findIndex(([seconds]) => left >= seconds || seconds === 1);
  const parts = UNITS.slice(largest, largest + 2).map(([seconds, english, chinese], index) => {
    const count = Math.floor(left / seconds);
    left %= seconds;
    return index > 0 && count === 0 ? '' : `${count}${isChinese() ? chinese : english}`;
  });
  return parts.join(isChinese() ? '' : ' ').trim();
}

/** @param {number} at */
export const countdown = (at) => t('in {span}', { span: span(Math.max(1000, at - now)) });

/** Local time, such as `2026-12-25 09:30:00.123`. @param {number} at */
export function timestamp(at) {
  const local = new Date(at - new Date(at).getTimezoneOffset() * 60_000);
  // A producer's clock can say anything.
  return Number.isNaN(local.getTime()) ? String(at) : local.toISOString().replace('T', ' ').slice(0, -1);
}

/** The time, and the date unless it is today's. @param {number} at */
export function moment(at) {
  const [day, time] = timestamp(at).split(' ');
  return timestamp(now).startsWith(day) ? time : timestamp(at);
}
