// The global "awslambda", with which a Lambda handler streams its answer.
'use strict';

const { Writable } = require('node:stream');

const STREAMING = Symbol.for('aws.lambda.runtime.handler.streaming');
/** A stream of this type begins with its status and headers as JSON, which eight zero bytes end. */
const WITH_PRELUDE = 'application/vnd.awslambda.http-integration-response';
const PRELUDE_END = Buffer.alloc(8);
const MAX_PRELUDE_BYTES = 16 << 10;

class ResponseStream extends Writable {
  #response;
  #setHead;
  #type = 'application/octet-stream';
  #held = Buffer.alloc(0);

  /**
   * @param {import('node:http').ServerResponse} response
   * @param {(result: any) => void} setHead takes a result's status and headers
   */
  constructor(response, setHead) {
    super();
    this.#response = response;
    this.#setHead = setHead;
    response.once('close', () => response.writableEnded || this.destroy());
  }

  /** @param {string} type */
  setContentType(type) {
    this.#type = type;
  }

  /**
   * @param {Buffer} chunk
   * @returns {Buffer | undefined} the part that belongs to the body
   */
  #begin(chunk) {
    if (this.#type !== WITH_PRELUDE) {
      this.#response.writeHead(200, { 'Content-Type': this.#type });
      return chunk;
    }
    this.#held = Buffer.concat([this.#held, chunk]);
    const end = this.#held.indexOf(PRELUDE_END);
    if (end < 0 && this.#held.length > MAX_PRELUDE_BYTES) throw new Error("The stream's headers are over 16 KiB.");
    if (end < 0) return undefined;
    this.#setHead({ statusCode: 200, ...JSON.parse(this.#held.toString('utf8', 0, end)) });
    this.#response.writeHead(this.#response.statusCode);
    return this.#held.subarray(end + PRELUDE_END.length);
  }

  /**
   * @param {Buffer} chunk
   * @param {string} _
   * @param {(error?: Error | null) => void} done
   */
  _write(chunk, _, done) {
    try {
      const body = this.#response.headersSent ? chunk : this.#begin(chunk);
      if (body?.length) this.#response.write(body, done);
      else done();
    } catch (error) {
      done(Object(error));
    }
  }

  /** @param {() => void} done */
  _final(done) {
    this.#response.end();
    done();
  }
}

const awslambda = {
  streamifyResponse: (/** @type {Function} */ handler) => Object.assign(handler, { [STREAMING]: 'response' }),
  HttpResponseStream: {
    /**
     * @param {ResponseStream} stream
     * @param {object} prelude
     */
    from(stream, prelude) {
      stream.setContentType(WITH_PRELUDE);
      stream.write(Buffer.concat([Buffer.from(JSON.stringify(prelude)), PRELUDE_END]));
      return stream;
    },
  },
};

/**
 * @param {any} handler
 * @returns {boolean}
 */
function isStreaming(handler) {
  return Boolean(handler[STREAMING]);
}

module.exports = { ResponseStream, awslambda, isStreaming };
