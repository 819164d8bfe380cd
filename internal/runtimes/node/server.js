// Admits requests, and hands them to the function.
'use strict';

const http = require('node:http');
const { bodyLimit } = require('./body');
const { invoke } = require('./invoke');
const { Request } = require('./request');
const { Response, sendPlain } = require('./response');
const { acceptWebSocket, refuseUpgrade } = require('./websocket');

/** @typedef {import('./entrypoint').Loaded & { uid: string, requests: number, bodyBytes: number }} Served */

const MISDIRECTED = { 'X-Fission-Misdirected': '1' };
const MISDIRECTED_TEXT = 'This instance holds another function';

class FunctionServer {
  /** @type {Served | undefined} */
  #served;
  #running = 0;
  /** @type {Set<() => void>} in order of arrival */
  #waiting = new Set();

  /** @param {number} fd a listening socket */
  constructor(fd) {
    const options = { IncomingMessage: Request, ServerResponse: Response, maxHeaderSize: 2 << 20, noDelay: true };
    const server = http.createServer(/** @type {any} */ (options));
    // Timeouts are the router's. Closing an idle connection here could lose the request that is about to use it.
    Object.assign(server, { keepAliveTimeout: 0, requestTimeout: 0, headersTimeout: 0, maxHeadersCount: 0 });
    server.on('request', (request, response) => this.#onRequest(Object(request), Object(response)));
    server.on('upgrade', (request, socket, head) => this.#onUpgrade(request, socket, head));
    server.listen({ fd }, 4096);
  }

  /**
   * @param {import('./entrypoint').Loaded} loaded
   * @param {{ uid: string, requests: number, bodyBytes: number }} settings
   */
  serve({ handler, file, root }, { uid, requests, bodyBytes }) {
    this.#served = { handler, file, root, uid, requests, bodyBytes: bodyLimit(bodyBytes) };
  }

  /**
   * @param {Request} request
   * @param {Response} response
   */
  #onRequest(request, response) {
    const served = this.#servedFor(request);
    if (served) this.#admit(served, response, () => invoke(served, request, response));
    else sendPlain(response, 421, MISDIRECTED_TEXT, MISDIRECTED);
  }

  /**
   * @param {http.IncomingMessage} request
   * @param {import('node:stream').Duplex} socket
   * @param {Buffer} head
   */
  #onUpgrade(request, socket, head) {
    socket.on('error', () => socket.destroy());
    const served = this.#servedFor(request);
    if (served) this.#admit(served, socket, () => acceptWebSocket(served, request, socket, head));
    else refuseUpgrade(socket, 421, MISDIRECTED_TEXT, MISDIRECTED);
  }

  /**
   * Addresses are reused, so a request may be meant for an earlier instance.
   * @param {http.IncomingMessage} request
   * @returns {Served | undefined}
   */
  #servedFor(request) {
    return request.headers['x-fission-function-uid'] === this.#served?.uid ? this.#served : undefined;
  }

  /**
   * Runs a request now or when its turn comes, unless its caller has left by then.
   * @param {Served} served
   * @param {import('node:events').EventEmitter} exchange closes when the request is over
   * @param {() => void} run
   */
  #admit(served, exchange, run) {
    exchange.on('close', () => {
      if (this.#waiting.size === 0 || !this.#waiting.delete(run)) this.#runNext();
    });
    if (this.#running < served.requests) {
      this.#running++;
      run();
    } else {
      this.#waiting.add(run);
    }
  }

  #runNext() {
    for (const next of this.#waiting) {
      this.#waiting.delete(next);
      next();
      return;
    }
    this.#running--;
  }
}

module.exports = { FunctionServer };
