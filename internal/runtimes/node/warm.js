// Node compiles code, its own included, when it first runs. A spare process does that before it is needed.
'use strict';

const { once } = require('node:events');
const net = require('node:net');

const ROUNDS = 10;
/** A spare that has waited this long is not part of a burst, whose other starts would have to wait for it. */
const IDLE_MS = 500;

/**
 * Loads a sample function and calls it a few times.
 * @param {(request: import('./main').LoadRequest) => Promise<void>} serve
 * @param {string} address the server's own
 * @param {() => boolean} isTaken whether the real function has begun to load
 */
async function warmUp(serve, address, isTaken) {
  const uid = `warm-up ${Math.random()}`;
  const sample = require.resolve('./sample');
  const head = `HTTP/1.1\r\nHost: spare\r\nX-Fission-Function-Uid: ${uid}\r\n`;
  const json = 'Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{}';
  const requests = [`GET / ${head}\r\n`, `POST /?a=1 ${head}${json}`];
  const asFile = { uid, path: sample, folders: [], entrypoint: '', variables: {}, requests: 1, bodyBytes: 1024 };
  const asFolder = { ...asFile, path: __dirname, folders: [__dirname], entrypoint: 'sample' };
  process.stdout.write('');
  process.stderr.write('');
  for (let round = 0; round < ROUNDS && !isTaken(); round++) {
    delete require.cache[sample];
    // The real request comes as JSON. Nothing here waits for an event, so that one cannot arrive halfway.
    await serve(JSON.parse(JSON.stringify(round % 2 ? asFile : asFolder)));
    await call(address, requests);
  }
}

/**
 * Loads the modules that only Lambda handlers need, once there is time.
 * @param {() => boolean} isTaken
 */
function prepareForLambda(isTaken) {
  setTimeout(() => {
    if (!isTaken()) for (const name of ['./lambda', './dispatch']) require(name);
  }, IDLE_MS).unref();
}

/**
 * @param {string} address
 * @param {string[]} requests
 */
async function call(address, requests) {
  const port = Number(address.split(':').at(-1));
  const socket = address.startsWith('/') ? net.connect(address) : net.connect(port, '127.0.0.1');
  socket.setEncoding('utf8'); // As the control socket is read.
  for (const request of requests) {
    socket.write(request);
    await once(socket, 'data');
  }
  socket.destroy();
}

module.exports = { prepareForLambda, warmUp };
