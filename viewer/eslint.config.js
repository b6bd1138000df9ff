// SPDX-License-Identifier: MIT
// The viewer's lint rules.
import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import typescript from 'typescript-eslint';

const markup = /^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/;

export default typescript.config(
  { ignores: ['eslint.config.js', 'src/api/answers.d.ts'] },
  js.configs.recommended,
  typescript.configs.strictTypeChecked,
  hooks.configs['recommended-latest'],
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-floating-promises': [
        'error',
        { allowForKnownSafeCalls: [{ from: 'package', package: 'node:test', name: 'test' }] },
      ],
      'no-restricted-syntax': [
        'error',
        {
          selector: `:matches(Identifier, JSXIdentifier)[name=${markup}]`,
          message: 'What a trace holds is text, never markup.',
        },
      ],
    },
  },
);
