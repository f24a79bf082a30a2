import { fileURLToPath } from "node:url";
import { defineConfig } from "@playwright/test";
import { env } from "./tests/store";

export default defineConfig({
  // They share a small machine with the Go tests, so they wait long before they give up.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  maxFailures: 3,
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  use: {
    baseURL: `${env("DOCKET_HTTP_URL")}/console/`,
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    launchOptions: { args: ["--disable-gpu"], executablePath: fileURLToPath(new URL("../.tools/chromium", import.meta.url)) },
  },
  projects: [
    { name: "tests", testMatch: "tests/*.test.ts" },
    { name: "bench", testMatch: "tests/*.bench.ts", timeout: 900_000 },
  ],
});
