import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";
import { importsRule } from "./test/lint/imports.js";

const pureFloors = ["protocol/**/*.ts", "actors/**/*.ts"];
const source = [...pureFloors, "services/**/*.ts", "services/**/*.tsx"];
const passItIn = "The simulation cannot replay this: pass time, ids and randomness in.";

export default defineConfig(
  { ignores: ["dist", ".cache", ".stadion"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    plugins: { stadion: { rules: { imports: importsRule() } } },
    rules: {
      // Scripts and tests use Node's globals, and the type checker covers the source.
      "no-undef": "off",
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    files: source,
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "stadion/imports": "error",
      "@typescript-eslint/explicit-module-boundary-types": "error",
      "@typescript-eslint/no-floating-promises": "error",
      "@typescript-eslint/no-misused-promises": "error",
      "@typescript-eslint/no-unsafe-assignment": "error",
      "@typescript-eslint/no-unsafe-member-access": "error",
      "@typescript-eslint/no-unsafe-return": "error",
    },
  },
  {
    files: pureFloors,
    rules: {
      "no-restricted-globals": ["error", "setTimeout", "setInterval", "process", "fetch", "performance"],
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now", message: passItIn },
        { object: "Math", property: "random", message: passItIn },
      ],
    },
  },
  { files: ["test/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
);
