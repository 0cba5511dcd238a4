// Installs every program that the tests need, and says where each one is.
import { installEverything } from "./programs.ts";

for (const [name, path] of Object.entries(await installEverything())) console.log(`${name}: ${path}`);
