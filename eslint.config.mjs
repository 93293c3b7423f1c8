import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", "packages/*/dist"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  {
    // These files are joined into one scope, which the type checker sees whole.
    files: ["crates/*/src/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  { files: ["crates/*/tests/**/*.js"], languageOptions: { globals: { $: "readonly" } } },
  {
    files: ["**/*.mjs", "packages/cli/**/*.js", "packages/kit/src/playwright/*.js"],
    languageOptions: { globals: globals.node },
  },
];
