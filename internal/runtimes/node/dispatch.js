// Hands requests to an app's server as if its callers had connected to it directly.
'use strict';

const http = require('node:http');
const { fail } = require('./invoke');
const { clientAddress } = require('./request');

/**
 * @param {import('./app').App} app
 * @param {string} root
 * @returns {import('./server').Protocol}
 */
function appProtocol(app, root) {
  class AppRequest extends http.IncomingMessage {
    /** As in Node, an offer of another protocol is an ordinary request unless the app listens for upgrades. */
    get upgrade() {
      return Boolean(this.offersUpgrade) && app.server.listenerCount('upgrade') > 0;
    }

    set upgrade(offered) {
      /** @type {boolean} */
      this.offersUpgrade = offered;
    }
  }
  return {
    classes: { IncomingMessage: AppRequest },
    onRequest(request, response) {
      describeCaller(request);
      const onError = (/** @type {unknown} */ error) => fail(root, request, response, error);
      try {
        // Unlike emit, this sees an asynchronous handler's failure, which would leave the caller waiting.
        for (const listener of app.server.rawListeners('request')) {
          const result = listener.call(app.server, request, response);
          if (result instanceof Promise) result.catch(onError);
        }
      } catch (error) {
        onError(error);
      }
    },
    onUpgrade(request, socket, head) {
      describeCaller(request);
      app.server.emit('upgrade', request, socket, head);
    },
  };
}

/**
 * Frameworks read the address and the scheme from the socket, which here comes from the router. The router sends one
 * request at a time on a connection, so the socket can describe that request's caller.
 * @param {http.IncomingMessage} request
 */
function describeCaller(request) {
  const socket = Object(request.socket);
  if (!Object.hasOwn(socket, 'remoteAddress')) {
    const property = { writable: true, configurable: true };
    Object.defineProperties(socket, { remoteAddress: property, remoteFamily: property });
  }
  socket.remoteAddress = clientAddress(request) ?? '127.0.0.1';
  socket.remoteFamily = socket.remoteAddress.includes(':') ? 'IPv6' : 'IPv4';
  socket.encrypted = request.headers['x-forwarded-proto'] === 'https' || undefined;
}

module.exports = { appProtocol };
