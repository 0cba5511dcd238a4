#!/usr/bin/env node
require("../dist/tfk8s.cjs");
