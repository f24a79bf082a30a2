import { TransportProvider } from "@connectrpc/connect-query";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router";
import { App } from "./shell/app";
import { applyTheme } from "./shell/theme";
import { decodeExactly } from "./store/exact";
import { queries, transport } from "./store/gateway";
import { reloadOnSignOut } from "./store/link-session";
import { redeemSignInLink, resumeAfterSignIn } from "./store/session";
import "./style/base.css";
import "./style/shell.css";
import "./style/controls.css";
import "./style/data.css";

decodeExactly();
applyTheme();
resumeAfterSignIn();
await redeemSignInLink();
reloadOnSignOut();
// A page that the browser has kept for its back button may be from before a sign-out.
addEventListener("pageshow", (event) => event.persisted && location.reload());
createRoot(document.getElementById("root") ?? document.body).render(
  <StrictMode>
    <TransportProvider transport={transport}>
      <QueryClientProvider client={queries}>
        <BrowserRouter basename="/console" useTransitions={false}>
          <App />
        </BrowserRouter>
      </QueryClientProvider>
    </TransportProvider>
  </StrictMode>,
);
