// Calls a Lambda handler as API Gateway does, in version 2.0 of its payload format or in 1.0.
'use strict';

const { isUtf8 } = Object(require('node:buffer'));
const { randomUUID } = require('node:crypto');
const http = require('node:http');
const { inspect } = require('node:util');
const { bodyLimit, collect, hasBody } = require('./body');
const { charsetOf, decode } = require('./charset');
const { UserError } = require('./failure');
const { routeParameters } = require('./request');
const { finish } = require('./response');

/** @typedef {{ bodyBytes: number, timeoutSeconds?: number }} Settings */

const TEXT_TYPES = /^text\/|json|xml|javascript|yaml|graphql/i;
const DEFAULT_TIMEOUT_SECONDS = 60;

/**
 * @param {Function} handler
 * @param {boolean} v1
 * @param {Settings} settings
 * @returns {import('./app').App}
 */
function lambdaApp(handler, v1, { bodyBytes, timeoutSeconds }) {
  const limit = bodyLimit(bodyBytes);
  const server = http.createServer(async (request, response) => {
    const deadline = Date.now() + 1000 * (timeoutSeconds || DEFAULT_TIMEOUT_SECONDS);
    const call = describeCall(request, hasBody(request) ? await collect(request, limit) : undefined, v1);
    if (response.destroyed) return; // Its caller has left, and the next request has its place.
    const handling = callHandler(handler, v1 ? eventV1(call) : eventV2(call), contextOf(call, deadline));
    Object.assign(response, { handling });
    const result = await handling;
    if (result?.[Symbol.toStringTag] === 'Response') await require('./fetch').sendResponse(result, response);
    else if (result?.statusCode !== undefined) sendResult(result, response);
    else if (v1) throw new UserError(`The handler returned ${inspect(result, { depth: 0 })}, which has no statusCode.`);
    else sendResult({ statusCode: 200, body: asText(result) }, response);
  });
  return { server };
}

/**
 * @param {unknown} result
 * @returns {string}
 */
function asText(result) {
  return typeof result === 'string' ? result : JSON.stringify(result ?? null);
}

/**
 * @param {Function} handler
 * @param {object} event
 * @param {object} context
 * @returns {Promise<any>} what the handler returns, or passes to its callback
 */
function callHandler(handler, event, context) {
  return new Promise((resolve, reject) => {
    /** @type {(error: unknown, value: unknown) => void} */
    const done = (error, value) => (error ? reject(error) : resolve(value));
    const result = handler(event, Object.assign(context, { done, succeed: resolve, fail: reject }), done);
    if (typeof result?.then === 'function') result.then(resolve, reject);
    // A handler that takes a callback, or uses the context's older ones, may answer after it has returned.
    else if (handler.length < 3 && !/\.(?:done|succeed|fail)\b/.test(String(handler))) resolve(result);
  });
}

/**
 * @param {Iterable<string[]>} pairs
 * @returns {Record<string, string[]>}
 */
function group(pairs) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const [name, value] of pairs) {
    if (!groups.get(name)?.push(value)) groups.set(name, [value]);
  }
  return Object.fromEntries(groups);
}

/**
 * @param {Record<string, string[]>} groups
 * @param {(values: string[]) => unknown} merge
 * @returns {Record<string, any> | undefined} undefined if there are none
 */
function flatten(groups, merge) {
  const entries = Object.entries(groups).map(([name, values]) => [name, merge(values)]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/**
 * Collects what both versions of the event are made of.
 * @param {http.IncomingMessage} request
 * @param {Buffer | undefined} bytes
 * @param {boolean} v1 keeps the letter case of headers, and takes any UTF-8 for text
 */
function describeCall(request, bytes, v1) {
  const { headers, rawHeaders, url = '/' } = request;
  const [, path, query = ''] = /^([^?]*)\??(.*)/.exec(url) ?? [];
  const pairs = rawHeaders.flatMap((name, at) => (at % 2 ? [] : [[name, rawHeaders[at + 1]]]));
  if (!headers['x-forwarded-proto']) pairs.push(['X-Forwarded-Proto', 'http']);
  const isText = (v1 || TEXT_TYPES.test(headers['content-type'] ?? '')) && !headers['content-encoding'];
  // A form's escapes are in its charset too, and the handler decodes those.
  const charset = isText && TEXT_TYPES.test(headers['content-type'] ?? '') ? charsetOf(request) : undefined;
  const isBase64Encoded = Boolean(bytes?.length) && !charset && !(isText && isUtf8(bytes));
  const body = bytes && (charset ? decode(bytes, charset) : bytes.toString(isBase64Encoded ? 'base64' : 'utf8'));
  const now = new Date();
  const [, day, month, year, time] = now.toUTCString().split(' ');
  const domainName = (headers.host ?? '').replace(/:\d+$/, '');
  return {
    request, path, query, isBase64Encoded,
    headers: group(v1 ? pairs : pairs.map(([name, value]) => [name.toLowerCase(), value])),
    parameters: group(new URLSearchParams(query)),
    pathParameters: routeParameters(request),
    body: body || undefined,
    time: `${day}/${month}/${year}:${time} +0000`,
    epoch: now.getTime(),
    caller: { sourceIp: request.socket.remoteAddress, userAgent: headers['user-agent'] ?? '' },
    shared: {
      accountId: 'anonymous', apiId: 'fission', stage: '$default', domainName, domainPrefix: domainName.split('.')[0],
      requestId: headers['x-fission-request-id'] ?? randomUUID(),
    },
  };
}

/** @typedef {ReturnType<typeof describeCall>} Call */

/**
 * @param {Call} call
 * @returns {object}
 */
function eventV2({ request, path, headers: { cookie, ...headers }, ...call }) {
  const join = (/** @type {string[]} */ values) => values.join(',');
  const optional = {
    cookies: cookie?.flatMap((line) => line.split(/; */)),
    queryStringParameters: flatten(call.parameters, join),
    pathParameters: call.pathParameters,
    body: call.body,
  };
  return {
    version: '2.0', routeKey: '$default', rawPath: path, rawQueryString: call.query, headers: flatten(headers, join),
    requestContext: {
      ...call.shared, routeKey: '$default', time: call.time, timeEpoch: call.epoch,
      http: { method: request.method, path, protocol: 'HTTP/1.1', ...call.caller },
    },
    ...Object.fromEntries(Object.entries(optional).filter(([, value]) => value !== undefined)),
    isBase64Encoded: call.isBase64Encoded,
  };
}

/**
 * @param {Call} call
 * @returns {object}
 */
function eventV1({ request, path, headers, ...call }) {
  const last = (/** @type {string[]} */ values) => values.at(-1);
  return {
    version: '1.0', resource: path, path, httpMethod: request.method,
    headers: flatten(headers, last), multiValueHeaders: headers,
    queryStringParameters: flatten(call.parameters, last) ?? null,
    multiValueQueryStringParameters: flatten(call.parameters, (values) => values) ?? null,
    requestContext: {
      ...call.shared, httpMethod: request.method, path, resourcePath: path, protocol: 'HTTP/1.1',
      requestTime: call.time, requestTimeEpoch: call.epoch, identity: call.caller,
    },
    pathParameters: call.pathParameters ?? null, stageVariables: null,
    body: call.body ?? null, isBase64Encoded: call.isBase64Encoded,
  };
}

/**
 * @param {Call} call
 * @param {number} deadline
 * @returns {object}
 */
function contextOf({ request, shared }, deadline) {
  const functionName = request.headers['x-fission-function-name'];
  return {
    functionName, functionVersion: '$LATEST', awsRequestId: shared.requestId, memoryLimitInMB: '128',
    invokedFunctionArn: `arn:aws:lambda:local:000000000000:function:${functionName}`,
    logGroupName: `/aws/lambda/${functionName}`, logStreamName: String(process.pid),
    callbackWaitsForEmptyEventLoop: false,
    getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()),
  };
}

/**
 * @param {any} result with a statusCode
 * @param {http.ServerResponse} response
 */
function sendResult(result, response) {
  const { statusCode, body, isBase64Encoded } = result;
  const status = Number(statusCode);
  if (!Number.isInteger(status) || status < 200 || status > 599) {
    throw new UserError(`The handler returned the statusCode ${inspect(statusCode)}, which is not from 200 to 599.`);
  }
  if (typeof (body ?? '') !== 'string') {
    throw new UserError('The handler returned a body that is not a string. Use JSON.stringify(body).');
  }
  for (const [name, values] of Object.entries(headersOf(result))) response.setHeader(name, values);
  response.statusCode = status;
  finish(response, Buffer.from(body ?? '', isBase64Encoded ? 'base64' : 'utf8'), body ? 'application/json' : undefined);
}

/**
 * @param {any} result
 * @returns {Record<string, string[]>} the headers of both versions of the format, merged
 */
function headersOf({ headers, multiValueHeaders, cookies }) {
  const all = [headers ?? {}, multiValueHeaders ?? {}, { 'set-cookie': cookies ?? [] }].flatMap(Object.entries);
  const pairs = all.flatMap(([name, values]) => [values ?? []].flat().map((value) => [name.toLowerCase(), `${value}`]));
  return flatten(group(pairs), (values) => [...new Set(values)]) ?? {};
}

module.exports = { headersOf, lambdaApp };
