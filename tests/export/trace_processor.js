// usage: node trace_processor.js FOLDER TRACE SQL
// Prints the one text value that SQL selects, by Perfetto's trace processor. FOLDER has that as the
// worker of Perfetto's UI, for which this stands in for a browser.

const crypto = require("crypto").webcrypto; // Not a global before Node 19.
const fs = require("fs");
const vm = require("vm");
const [folder, trace, sql] = process.argv.slice(2);

// Protobuf, for TraceProcessorRpc.
const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const field = (number, bytes) =>
  Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
const request = (method, ...fields) =>
  field(1, Buffer.concat([Buffer.from([16, method]), ...fields]));
const query = Buffer.from(`SELECT '<<<' || (${sql}) || '>>>' AS answer`);
// Append the trace, end it, and ask.
const requests = [request(1, field(101, fs.readFileSync(trace))), request(2),
  request(3, field(103, field(1, query)))];

const worker = {
  console, performance, setTimeout, clearTimeout, crypto, TextDecoder, Uint8Array, URL,
  WorkerGlobalScope: class {},
  location: { href: "file:///" },
  XMLHttpRequest: class {
    open(method, name) {
      this.response = fs.readFileSync(`${folder}/${name}`);
    }

    send() {}
  },
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(`${folder}/engine_bundle.js`, "utf8"), worker);

setTimeout(() => {
  let replies = "";
  const port = { postMessage: (bytes) => (replies += Buffer.from(bytes).toString()) };
  worker.onmessage({ data: port });
  for (const data of requests) port.onmessage({ data });
  const answer = [...replies.matchAll(/<<<([^'].*?)>>>\0/gs)].pop();
  console.log(answer ? answer[1] : replies);
  process.exitCode = answer ? 0 : 1;
});
