import { createRequire } from "node:module";

// Unlike `import`, this follows NODE_PATH, so the packages can lie outside the checkout.
const require = createRequire(import.meta.url);

export default [require("@eslint/js").configs.recommended, { languageOptions: { globals: require("globals").browser } }];
