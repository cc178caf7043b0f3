// English and Chinese. A phrase is its own key, and the type checker refuses one without Chinese.

import { TERMS } from './terms.js';
import { CHINESE } from './zh.js';

/** @typedef {keyof typeof CHINESE} Phrase */

const LANGUAGE = 'minimq.language';
const root = document.documentElement;
root.lang = (localStorage.getItem(LANGUAGE) ?? navigator.language).startsWith('zh') ? 'zh-CN' : 'en';

export const isChinese = () => root.lang !== 'en';

export function switchLanguage() {
  root.lang = isChinese() ? 'en' : 'zh-CN';
  localStorage.setItem(LANGUAGE, root.lang);
}

/** @param {Phrase} phrase @param {Record<string, string | number>} values For each `{name}`. */
export function t(phrase, values = {}) {
  const text = isChinese() ? CHINESE[phrase] : phrase;
  return text.replace(/\{(\w+)\}/g, (_, name) => String(values[name]));
}

/** Words for one of the API's keys. @param {keyof typeof TERMS} kind @param {string} key */
export function term(kind, key) {
  const [english, chinese] = TERMS[kind][key] ?? [key.replaceAll('_', ' ')];
  return (isChinese() && chinese) || english;
}

/** Each key of a kind, with its words. @param {keyof typeof TERMS} kind */
export function choices(kind) {
  return Object.keys(TERMS[kind]).map((key) => [key, term(kind, key)]);
}
