// Decodes text in the charset that a request declares.
'use strict';

const querystring = require('node:querystring');
const { RequestError } = require('./failure');

/**
 * @param {import('node:http').IncomingMessage} request
 * @returns {string | undefined} undefined for UTF-8, which is also the default
 */
function charsetOf({ headers }) {
  const charset = /;\s*charset\s*=\s*["']?([^\s;"']+)/i.exec(headers['content-type'] ?? '')?.[1];
  return charset && !/^utf-?8$/i.test(charset) ? charset : undefined;
}

/**
 * @param {Buffer} bytes
 * @param {string} [charset]
 * @returns {string}
 */
function decode(bytes, charset) {
  if (!charset) return new TextDecoder().decode(bytes);
  try {
    // Only a decoder of UTF-16BE reads that byte order, although plain "utf-16" may have either.
    const isBigEndian = /^utf-16$/i.test(charset) && bytes[0] === 0xfe && bytes[1] === 0xff;
    const decoder = new TextDecoder(isBigEndian ? 'utf-16be' : charset);
    // Unless they stream, some releases of Node lose the euro sign and the curly quotes of Windows-1252.
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch {
    throw new RequestError(415, `The charset "${charset}" is not supported. Send UTF-8.`);
  }
}

/**
 * @param {Buffer} bytes
 * @param {string} [charset] is also that of the bytes which are written as %E9
 * @returns {querystring.ParsedUrlQuery}
 */
function decodeForm(bytes, charset) {
  if (!charset) return { ...querystring.parse(decode(bytes), '&', '=', { maxKeys: 0 }) };
  /** @type {(text: string) => string} */
  const decodeURIComponent = (text) => {
    const unescaped = text.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
    return decode(Buffer.from(unescaped, 'latin1'), charset);
  };
  decodeURIComponent(''); // querystring would hide the error for an unknown charset.
  return { ...querystring.parse(bytes.toString('latin1'), '&', '=', { maxKeys: 0, decodeURIComponent }) };
}

module.exports = { charsetOf, decode, decodeForm };
