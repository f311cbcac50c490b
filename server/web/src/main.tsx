import "./styles/base.css";
import "./styles/layout.css";
import "./styles/charts.css";

import { createRoot } from "react-dom/client";

import { RETURN_PATH } from "./api/openid";
import { App } from "./app";
import { href, navigate } from "./router";
import { returnFromProvider } from "./views/sign-in";

async function start(): Promise<void> {
  if (location.pathname === RETURN_PATH) await returnFromProvider();
  if (["/", "/ui", "/ui/"].includes(location.pathname)) navigate(href("pools"), { replace: true });
  createRoot(document.getElementById("root")!).render(<App />);
}

void start();
