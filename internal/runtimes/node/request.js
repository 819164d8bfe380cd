// The commonly used part of Express's request.
'use strict';

const http = require('node:http');
const querystring = require('node:querystring');
const { mediaTypeOf } = require('./media');

const PARAMETER_PREFIX = 'x-fission-params-';

class Request extends http.IncomingMessage {
  /** @type {any} */
  body = {};
  /** @type {Buffer | undefined} */
  rawBody;
  /** @type {Record<string, string> | undefined} */
  #params;
  /** @type {querystring.ParsedUrlQuery | undefined} */
  #query;

  get params() {
    return (this.#params ??= routeParameters(this) ?? {});
  }

  set params(params) {
    this.#params = params;
  }

  get query() {
    return (this.#query ??= { ...querystring.parse(/\?(.*)/.exec(this.originalUrl)?.[1] ?? '') });
  }

  set query(query) {
    this.#query = query;
  }

  get originalUrl() {
    return this.url ?? '/';
  }

  get path() {
    return this.originalUrl.split('?', 1)[0];
  }

  get protocol() {
    return String(this.get('x-forwarded-proto') ?? 'http');
  }

  get secure() {
    return this.protocol === 'https';
  }

  get hostname() {
    return String(this.get('x-forwarded-host') ?? this.get('host')).replace(/:\d+$/, '');
  }

  get ip() {
    return clientAddress(this) ?? this.socket.remoteAddress;
  }

  get mediaType() {
    return (this.headers['content-type'] ?? '').split(';', 1)[0].trim().toLowerCase();
  }

  /**
   * Node reads this to decide whether a request leaves HTTP. Only WebSockets do: an offer of
   * another protocol, such as curl's of h2c, is an ordinary request.
   */
  get upgrade() {
    return Boolean(this.offersUpgrade) && this.headers.upgrade?.toLowerCase() === 'websocket';
  }

  set upgrade(offered) {
    /** @type {boolean} */
    this.offersUpgrade = offered;
  }

  /**
   * @param {string} name
   * @returns {string | string[] | undefined}
   */
  get(name) {
    const key = name.toLowerCase();
    return this.headers[key === 'referrer' ? 'referer' : key];
  }

  /**
   * @param {string} name
   * @returns {string | string[] | undefined}
   */
  header(name) {
    return this.get(name);
  }

  /**
   * @param {...(string | string[])} types as in "json", "text/html" or "text/*"
   * @returns {string | false} the first that the body has
   */
  is(...types) {
    const matching = [this.mediaType, this.mediaType.replace(/\/.*/, '/*')];
    return types.flat().find((type) => matching.includes(mediaTypeOf(type))) ?? false;
  }
}

/**
 * The router appends the address that it saw. Earlier ones come from the caller, and may be false.
 * @param {http.IncomingMessage} request
 * @returns {string | undefined}
 */
function clientAddress({ headers }) {
  const chain = headers['x-forwarded-for']?.toString();
  return chain?.slice(chain.lastIndexOf(',') + 1).trim();
}

/**
 * A route's parameters arrive as headers, whose names have no letter case. So any spelling of a name finds its value.
 * The values are UTF-8, which Node reads as Latin-1.
 * @param {http.IncomingMessage} request
 * @returns {Record<string, string> | undefined}
 */
function routeParameters({ headers }) {
  const entries = Object.entries(headers)
    .filter(([name]) => name.startsWith(PARAMETER_PREFIX))
    .map(([name, value]) => [name.slice(PARAMETER_PREFIX.length), Buffer.from(String(value), 'latin1').toString()]);
  if (entries.length === 0) return undefined;
  return new Proxy(Object.fromEntries(entries), {
    get: (values, name) => values[name] ?? values[String(name).toLowerCase()],
  });
}

module.exports = { Request, clientAddress, routeParameters };
