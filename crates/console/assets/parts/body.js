// A message's body, made readable: indented JSON, plain text, or a hex dump.

import { h } from '../dom.js';
import { size } from '../format.js';
import { t } from '../i18n.js';
import { button, card, copyButton, tabs } from './ui.js';

/** More than this is left to a download, so that the page stays quick. */
const MOST_CHARACTERS = 100_000;
const MOST_TOKENS = 10_000;
const MOST_BYTES = 4096;
const DEEPEST_INDENT = 32;
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[[{]\s*[\]}]|[[\]{},]|[^\s[\]{},]+/g;

/** @param {MessageBody} body */
function bytesOf(body) {
  if (typeof body === 'string') return new TextEncoder().encode(body);
  return Uint8Array.from(atob(body.base64), (character) => character.charCodeAt(0));
}

/** Enough of a body to fill a hex dump. @param {MessageBody} body */
function startOf(body) {
  return typeof body === 'string' ? body.slice(0, MOST_BYTES) : { base64: body.base64.slice(0, 2 * MOST_BYTES) };
}

/** @param {Uint8Array} bytes */
const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

/** The start of a body, for a row of a list. @param {MessageBody} body */
export function preview(body) {
  return h('code', { class: typeof body !== 'string' && 'muted' },
    typeof body === 'string' ? body : hex(bytesOf(body)));
}

/** @param {Uint8Array} bytes */
function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < Math.min(bytes.length, MOST_BYTES); at += 16) {
    const row = bytes.subarray(at, at + 16);
    const text = String.fromCharCode(...row).replace(/[^ -~]/g, '.');
    lines.push(h('span.muted', at.toString(16).padStart(4, '0')), `  ${hex(row).padEnd(49)}${text}\n`);
  }
  return lines;
}

/**
 * The tokens of `text`, if it is JSON of a size to indent. Its own tokens are shown because
 * parsing would round a 64-bit id, and drop a repeated key.
 * @param {MessageBody} text
 */
function jsonTokens(text) {
  if (typeof text !== 'string' || text.length > MOST_CHARACTERS || !/^\s*[[{]/.test(text)) return null;
  try {
    JSON.parse(text);
  } catch {
    return null;
  }
  const tokens = [...text.matchAll(JSON_TOKEN)];
  return tokens.length <= MOST_TOKENS ? tokens : null;
}

/** @param {RegExpExecArray[]} tokens */
function indent(tokens) {
  let depth = 0;
  const newLine = (/** @type {number} */ step) =>
    `\n${'  '.repeat(Math.min(depth += step, DEEPEST_INDENT))}`;
  return tokens.map(([token, string, colon]) => {
    if (string) return colon ? [h('span.json-key', string), ': '] : h('span.json-string', string);
    if (token === '{' || token === '[') return token + newLine(1);
    if (token === '}' || token === ']') return newLine(-1) + token;
    return token === ',' ? token + newLine(0) : h('span.json-value', token);
  });
}

/** @param {Message} message */
function download({ id, body }) {
  const url = URL.createObjectURL(new Blob([bytesOf(body)], { type: 'application/octet-stream' }));
  /** @type {HTMLElement} */ (h('a', { href: url, download: `${id}.bin` })).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** @param {Message} message @param {string | undefined} wanted The format in the address. */
export function bodyCard(message, wanted) {
  const { body } = message;
  const text = typeof body === 'string' ? body : '';
  const tokens = jsonTokens(body);
  const formats = [['json', 'JSON'], ['text', t('Text')], ['hex', t('Hex')]].slice(tokens ? 0 : text ? 1 : 2);
  const [format] = formats.find(([name]) => name === wanted) ?? formats[0];

  /** @type {Child} */
  let content = text.slice(0, MOST_CHARACTERS);
  if (format === 'json' && tokens) content = indent(tokens);
  if (format === 'hex') content = hexDump(bytesOf(startOf(body)));
  const isCut = format === 'hex' ? message.body_size > MOST_BYTES : text.length > MOST_CHARACTERS;
  return card(`${t('Body')} · ${size(message.body_size)}`, [
    h('pre.body', { class: format, tabindex: 0 }, content),
    isCut && h('p.note', t('This is only the start. Download the body for all of it.')),
  ], h('div.actions',
    tabs('format', format, formats),
    button(t('Download'), () => download(message), 'small'),
    text && copyButton(text)));
}
