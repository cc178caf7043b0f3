// Paths are from the repository's root, where `lint` runs eslint.

import js from '@eslint/js';
import globals from 'globals';

const MARKUP = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe', 'srcdoc'];

export default [
  js.configs.recommended,
  {
    files: ['crates/console/**'],
    languageOptions: { globals: globals.browser },
    rules: {
      'no-restricted-properties': ['error', ...MARKUP.map((property) => ({ property }))],
    },
  },
  { files: ['tests/console/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
