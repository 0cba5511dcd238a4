// Rendering is synchronous, and only `require` can put off loading a library without being awaited.
exports.loadRe2 = () => require("re2js");
