import { defineConfig } from "vite";

const store = process.env["DOCKET_HTTP_URL"] ?? "http://127.0.0.1:8080";

export default defineConfig({
  base: "/console",
  resolve: { tsconfigPaths: true },
  build: {
    license: { fileName: "licenses.txt" },
    // These have light-dark(), whose stand-in would not follow a choice of theme.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 1000,
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      // Libraries change seldom, so a change to a screen rewrites one small file.
      output: {
        codeSplitting: {
          groups: [
            { name: "libraries", test: /node_modules/, tags: ["$initial"] },
            { name: "contract", test: /src\/gen/ },
          ],
        },
      },
    },
  },
  server: {
    host: "127.0.0.1",
    proxy: Object.fromEntries(["/connect", "/v1", "/console/session"].map((path) => [path, { target: store, changeOrigin: true }])),
  },
});
