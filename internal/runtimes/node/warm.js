// Node compiles code, its own included, when it first runs. A spare process does that before it is needed.
'use strict';

const { once } = require('node:events');
const net = require('node:net');
const { loadCode } = require('./load');

const ROUNDS = 10;

/**
 * Loads a sample function and calls it a few times.
 * @param {import('./server').FunctionServer} server
 * @param {string} address the server's own
 * @param {AbortSignal} loading is aborted when the real function starts to load
 */
async function warmUp(server, address, loading) {
  const uid = `warm-up ${Math.random()}`;
  const sample = require.resolve('./sample');
  const head = `HTTP/1.1\r\nHost: spare\r\nX-Fission-Function-Uid: ${uid}\r\n`;
  const json = 'Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{}';
  const requests = [`GET / ${head}\r\n`, `POST /?a=1 ${head}${json}`];
  const asFile = { path: sample, folders: [], entrypoint: '' };
  const asFolder = { path: __dirname, folders: [__dirname], entrypoint: 'sample' };
  process.stdout.write('');
  process.stderr.write('');
  for (let round = 0; round < ROUNDS && !loading.aborted; round++) {
    delete require.cache[sample];
    const loaded = await loadCode(round % 2 ? asFile : asFolder);
    if (loading.aborted) return;
    server.serve(loaded, { uid, requests: 1, bodyBytes: 1024 });
    await call(address, requests);
  }
}

/**
 * @param {string} address
 * @param {string[]} requests
 */
async function call(address, requests) {
  const port = Number(address.split(':').at(-1));
  const socket = address.startsWith('/') ? net.connect(address) : net.connect(port, '127.0.0.1');
  for (const request of requests) {
    socket.write(request);
    await once(socket, 'data');
  }
  socket.destroy();
}

module.exports = { warmUp };
