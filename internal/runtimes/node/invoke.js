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
const LAMBDA_WARNING = "The function returned a statusCode, as a Lambda handler does. It is called with Fission's " +
  "context; to get API Gateway's event instead, set --kind lambda.";

let warnedOfLambda = false;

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
      const result = await handler(context, callback);
      // What such a function returns is often incidental, as is a Response that it has fetched.
      const isAnswer = isWebResponse(result) ? !result.url : result?.constructor === Object && isLambdaResult(result);
      if (isAnswer) answer(served, context, result);
      return;
    }
    const result = await handler(context);
    if (typeof result === 'string') answer(served, context, { body: result });
    else if (result !== undefined && result !== null) answer(served, context, result);
    else if (!response.headersSent) throw new UserError(`The function returned ${result}. ${HOW_TO_ANSWER}`);
  } catch (error) {
    fail(served.root, request, response, error);
  }
}

/**
 * @param {Served} served
 * @param {Context} context
 * @param {any} result { status, body, headers }, a web Response or a Lambda handler's result
 */
function answer(served, context, result) {
  const { request, response } = context;
  if (response.headersSent || result === response) return;
  if (isWebResponse(result)) {
    require('./fetch').sendResponse(result, response).catch((error) => fail(served.root, request, response, error));
    return;
  }
  const { status, body, headers } = isLambdaResult(result) ? fromLambdaResult(result) : result;
  if (!status && body === undefined) {
    const warning = `The function gave no status, and never answered. ${HOW_TO_ANSWER}`;
    response.once('close', () => response.headersSent || console.error(warning));
    return;
  }
  try {
    if (status instanceof Error) throw status;
    response.status(status || 200);
    if (headers) response.set(headers);
    if (isStream(body)) stream(body, response, (error) => fail(served.root, request, response, error));
    else response.send(body);
  } catch (error) {
    fail(served.root, request, response, error);
  }
}

/**
 * The global Response is not touched, as Node takes many milliseconds to load it.
 * @param {any} result
 * @returns {boolean}
 */
function isWebResponse(result) {
  return result?.[Symbol.toStringTag] === 'Response';
}

/**
 * @param {any} result
 * @returns {boolean}
 */
function isLambdaResult(result) {
  return result.status === undefined && result.statusCode !== undefined;
}

/**
 * @param {any} result
 * @returns {{ status: any, body: any, headers: Record<string, any> }}
 */
function fromLambdaResult(result) {
  if (!warnedOfLambda) console.error(LAMBDA_WARNING);
  warnedOfLambda = true;
  const body = result.isBase64Encoded ? Buffer.from(result.body ?? '', 'base64') : result.body;
  return { status: result.statusCode, body, headers: require('./lambda').headersOf(result) };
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
 * @param {string} root
 * @param {import('node:http').IncomingMessage} request
 * @param {import('node:http').ServerResponse} response
 * @param {unknown} error
 */
function fail(root, request, response, error) {
  if (error instanceof RequestError) {
    sendPlain(response, error.status, error.message);
    return;
  }
  const headers = reportFailure(error, request, root);
  if (!response.headersSent) sendPlain(response, 500, 'Internal server error', headers);
  // The status has been sent, so only a closed connection can tell the caller that the answer is incomplete.
  else if (!response.writableEnded) response.destroy();
}

module.exports = { fail, invoke };
