import { onUnauthorized } from "./core/api.js";
import { startLive } from "./core/live.js";
import { preloadView, startRouter } from "./core/router.js";
import { applyTheme } from "./core/theme.js";
import { buildShell, markRoute } from "./parts/shell.js";
import { askForToken } from "./parts/token_prompt.js";
import { ROUTES } from "./routes.js";

preloadView(ROUTES);
applyTheme();
onUnauthorized(askForToken);
const outlet = buildShell(ROUTES);
await startLive();
startRouter(ROUTES, outlet, markRoute);
