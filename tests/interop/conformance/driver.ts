// The command for the client scenarios that need no login.

import { configure, exercise } from "./drive.ts";

await exercise(configure());
