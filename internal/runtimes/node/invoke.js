// Calls a function in the style that it is written in, and sends its answer.
'use strict';

const { hasBody, readBody } = require('./body');
const { UserError, RequestError, reportFailure } = require('./failure');
const { sendPlain } = require('./response');

/**
 * @typedef {import('./server').Served} Served
 * @typedef {import('./request').Request} Request
 * @typedef {import('./response').Response} Response
 * @typedef {{ request: Request, response: Response }} Context
 */

const HOW_TO_ANSWER = 'Return { status, body }, or answer through context.response.';

/**
 * @param {Served} served
 * @param {Request} request
 * @param {Response} response
 */
async function invoke(served, request, response) {
  const { handler } = served;
  const context = { request, response };
  try {
    if (hasBody(request)) await readBody(request, served.bodyBytes);
    if (handler.length >= 2) {
      /** @type {(status: any, body: any, headers: any) => void} */
      const callback = (status, body, headers) => answer(served, context, { status, body, headers });
      await handler(context, callback);
      return;
    }
    const result = await handler(context);
    if (typeof result === 'string') answer(served, context, { body: result });
    else if (result !== undefined && result !== null) answer(served, context, result);
    else if (!response.headersSent) throw new UserError(`The function returned ${result}. ${HOW_TO_ANSWER}`);
  } catch (error) {
    fail(served, context, error);
  }
}

/**
 * @param {Served} served
 * @param {Context} context
 * @param {{ status?: any, body?: any, headers?: Record<string, any> }} result
 */
function answer(served, context, result) {
  const { response } = context;
  const { status, body, headers } = result;
  if (response.headersSent || result === /** @type {unknown} */ (response)) return;
  if (!status && body === undefined) {
    const warning = `The function gave no status, and never answered. ${HOW_TO_ANSWER}`;
    response.once('close', () => response.headersSent || console.error(warning));
    return;
  }
  try {
    if (status instanceof Error) throw status;
    response.status(status || 200);
    if (headers) response.set(headers);
    if (isStream(body)) stream(body, response, (error) => fail(served, context, error));
    else response.send(body);
  } catch (error) {
    fail(served, context, error);
  }
}

/**
 * @param {any} body
 * @returns {boolean}
 */
function isStream(body) {
  return typeof body === 'object' && body !== null && (typeof body.pipe === 'function' || Symbol.asyncIterator in body);
}

/**
 * @param {any} body a Readable, a web stream or an asynchronous generator
 * @param {Response} response
 * @param {(error: unknown) => void} onError
 */
function stream(body, response, onError) {
  const source = body.pipe ? body : require('node:stream').Readable.from(body, { objectMode: false });
  if (response.destroyed) source.destroy?.();
  response.once('close', () => source.destroy?.());
  source.on('error', onError).pipe(response);
}

/**
 * @param {Served} served
 * @param {Context} context
 * @param {unknown} error
 */
function fail(served, { request, response }, error) {
  if (error instanceof RequestError) {
    sendPlain(response, error.status, error.message);
    return;
  }
  const headers = reportFailure(error, request, served.root);
  if (!response.headersSent) sendPlain(response, 500, 'Internal server error', headers);
  // The status has been sent, so only a closed connection can tell the caller that the answer is incomplete.
  else if (!response.writableEnded) response.destroy();
}

module.exports = { invoke };
