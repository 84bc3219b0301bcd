// One process runs every test, since loading the SDKs and starting a service take longer than most tests do.

import "./package.js";
import "./runtime.js";
import "./chat.js";
import "./ai.js";
import "./openai-agents.js";
