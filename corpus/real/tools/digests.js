// Compresses and hashes a document in each turn of the event loop.
const crypto = require("crypto");
const zlib = require("zlib");

function turn(left) {
  const rows = Array.from({ length: 200 }, (_, id) => ({ id, left, name: `row ${id}` }));
  const packed = zlib.gzipSync(JSON.stringify(rows));
  console.log(crypto.createHash("sha256").update(zlib.gunzipSync(packed)).digest("hex"));
  if (left > 1) setImmediate(turn, left - 1);
}
turn(Number(process.argv[2]));
