// An HTTP server with a buffer for each key. It leaks if the client's keys are always new.
const buffers = new Map();

process.on("SIGINT", () => process.exit(0));
require("http")
  .createServer((request, response) => {
    if (!buffers.has(request.url)) buffers.set(request.url, Buffer.alloc(32768, 1));
    response.end(JSON.stringify({ url: request.url, size: buffers.get(request.url).length }));
  })
  .listen(Number(process.argv[2]), "127.0.0.1");
