// Compiled code, WebAssembly's reserved addresses, and a child.
const kept = Array.from({ length: 200000 }, (_, index) => JSON.parse(`{"index": ${index}}`));
console.log(`${kept.length} ${new WebAssembly.Memory({ initial: 1 }).buffer.byteLength}`);
require("child_process").execSync("echo child", { stdio: "inherit" });
process.exitCode = 3;
