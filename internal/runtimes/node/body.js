// Reads a request's body according to its type.
'use strict';

const { charsetOf, decode, decodeForm } = require('./charset');
const { RequestError } = require('./failure');

/**
 * @typedef {import('node:http').IncomingMessage} IncomingMessage
 * @typedef {import('./request').Request} Request
 */

/**
 * @param {number} fallback the installation's limit
 * @returns {number} the limit in bytes, which Fission's BODY_PARSER_LIMIT overrides, as in "50mb"
 */
function bodyLimit(fallback) {
  const limit = /^([\d.]+) *([kmg]?)b?$/.exec((process.env.BODY_PARSER_LIMIT ?? '').toLowerCase());
  return limit ? Math.floor(Number(limit[1]) * 1024 ** ['', 'k', 'm', 'g'].indexOf(limit[2])) : fallback;
}

/**
 * @param {IncomingMessage} request
 * @returns {boolean}
 */
function hasBody({ headers }) {
  return headers['content-length'] !== undefined || headers['transfer-encoding'] !== undefined;
}

/**
 * Sets request.body. A type that is not known here is left for the function to read.
 * @param {Request} request
 * @param {number} limit
 */
async function readBody(request, limit) {
  const parse = parserFor(request.mediaType);
  if (!parse) return;
  request.rawBody = await collect(request, limit);
  try {
    request.body = parse(inflate(request.rawBody, request.headers['content-encoding'], limit), charsetOf(request));
  } catch (error) {
    if (error instanceof RequestError) throw error;
    const { code, message } = Object(error);
    if (code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(limit);
    throw new RequestError(400, `The request's body cannot be read as ${request.mediaType}: ${message}`);
  }
}

/**
 * @param {string} type
 * @returns {((bytes: Buffer, charset?: string) => unknown) | undefined}
 */
function parserFor(type) {
  switch (type) {
    case 'application/json':
      return (bytes, charset) => (bytes.length > 0 ? JSON.parse(decode(bytes, charset)) : {});
    case 'application/x-www-form-urlencoded':
      return decodeForm;
    case 'application/octet-stream':
      return (bytes) => bytes;
    default:
      return type.startsWith('text/') ? decode : undefined;
  }
}

/**
 * @param {Buffer} bytes
 * @param {string | undefined} encoding
 * @param {number} limit
 * @returns {Buffer}
 */
function inflate(bytes, encoding, limit) {
  if (!encoding || encoding === 'identity') return bytes;
  const zlib = require('node:zlib');
  return (encoding === 'br' ? zlib.brotliDecompressSync : zlib.unzipSync)(bytes, { maxOutputLength: limit });
}

/**
 * @param {IncomingMessage} request
 * @param {number} limit
 * @returns {Promise<Buffer>}
 */
function collect(request, limit) {
  return new Promise((resolve, reject) => {
    if (Number(request.headers['content-length']) > limit) throw tooLarge(limit);
    /** @type {Buffer[]} */
    const chunks = [];
    let size = 0;
    request.on('data', (chunk) => {
      size += chunk.length;
      if (size <= limit) chunks.push(chunk);
      else if (size - chunk.length <= limit) reject(tooLarge(limit));
    });
    request.on('end', () => resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
    request.on('error', () => reject(new RequestError(400, "The request's body was cut short")));
  });
}

/**
 * @param {number} limit
 * @returns {RequestError}
 */
function tooLarge(limit) {
  return new RequestError(413, `The request's body is larger than the limit of ${limit} bytes (--max-body-size)`);
}

module.exports = { bodyLimit, collect, hasBody, readBody };
