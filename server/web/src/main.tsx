import "./styles/base.css";
import "./styles/layout.css";
import "./styles/table.css";
import "./styles/charts.css";

import { createRoot } from "react-dom/client";

import { RETURN_PATH } from "./api/openid";
import { App } from "./app";
import { keepFocusIn } from "./focus";
import { href, navigate } from "./router";
import { keepScrollPositions } from "./scrolling";
import { returnFromProvider } from "./views/sign-in";

const path = location.pathname.replace(/\/+$/, "");
const view = ["", "/ui"].includes(path) ? href("pools") : path;
navigate(view + location.search + location.hash, { replace: true });
if (view === RETURN_PATH) returnFromProvider();

const root = document.getElementById("root")!;
keepFocusIn(root);
keepScrollPositions();
createRoot(root).render(<App />);
