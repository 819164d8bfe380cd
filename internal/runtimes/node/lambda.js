// Calls a Lambda handler as API Gateway does, in version 2.0 of its payload format or in 1.0.
'use strict';

const { isUtf8 } = Object(require('node:buffer'));
const { randomUUID } = require('node:crypto');
const http = require('node:http');
const { finished } = require('node:stream/promises');
const { inspect } = require('node:util');
const { bodyLimit, collect, hasBody } = require('./body');
const { charsetOf, decode } = require('./charset');
const { UserError } = require('./failure');
const { ResponseStream, isStreaming } = require('./lambda_stream');
const { routeParameters } = require('./request');
const { finish } = require('./response');
const { scheduleOf } = require('./schedule');

/** @typedef {{ bodyBytes: number, timeoutSeconds?: number }} Settings */

const TEXT_TYPES = /^text\/|json|xml|javascript|yaml|graphql/i;
const DEFAULT_TIMEOUT_SECONDS = 60;
const JSON_TYPE = 'application/json';
const TEXT_TYPE = 'text/plain; charset=utf-8';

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
    const schedule = scheduleOf(request);
    const event = schedule ? scheduledEvent(call, schedule) : (v1 ? eventV1 : eventV2)(call);
    const context = contextOf(call, deadline);
    const handling = isStreaming(handler)
      ? streamAnswer(handler, event, context, response)
      : callHandler(handler, event, context);
    Object.assign(response, { handling });
    const result = await handling;
    if (schedule || isStreaming(handler)) response.end();
    else if (result?.[Symbol.toStringTag] === 'Response') await require('./fetch').sendResponse(result, response);
    else if (result?.statusCode !== undefined) sendResult(result, response, v1 ? JSON_TYPE : TEXT_TYPE);
    else if (v1) throw new UserError(`The handler returned ${inspect(result, { depth: 0 })}, which has no statusCode.`);
    else sendResult({ statusCode: 200, body: asText(result) }, response, JSON_TYPE);
  });
  return { server };
}

/**
 * @param {Function} handler
 * @param {unknown} event
 * @param {object} context
 * @param {http.ServerResponse} response
 */
async function streamAnswer(handler, event, context, response) {
  const stream = new ResponseStream(response, (result) => setHead(result, response));
  // That the caller has left is no failure of the handler's.
  const ended = finished(stream).then(() => undefined, (error) => (response.destroyed ? undefined : error));
  await handler(event, stream, context);
  const failure = await ended;
  if (failure) throw failure;
}

/**
 * @param {Call} call
 * @param {URLSearchParams} schedule
 * @returns {unknown} the schedule's own input, or else EventBridge's event
 */
function scheduledEvent({ request, shared, epoch }, schedule) {
  return JSON.parse(schedule.get('input') ?? 'null') ?? {
    version: '0', id: shared.requestId, 'detail-type': 'Scheduled Event', source: 'aws.events',
    account: '000000000000', time: new Date(epoch).toISOString().replace(/\.\d+/, ''), region: 'local',
    resources: [`arn:aws:events:local:000000000000:rule/${request.headers['x-fission-timer-name']}`], detail: {},
  };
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
 * @param {unknown} event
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
 * The router has changed the letter case of names, so any spelling of one finds its value.
 * @template {object} T
 * @param {T} values
 * @returns {T}
 */
function inAnyCase(values) {
  const own = (/** @type {string | symbol} */ name) => (name in values
    ? name
    : Object.keys(values).find((key) => key.toLowerCase() === String(name).toLowerCase()) ?? name);
  return new Proxy(values, { get: (_, name) => Object(values)[own(name)], has: (_, name) => own(name) in values });
}

/**
 * A route without a prefix shows its function "/", whereas API Gateway shows the whole path. A project's paths start
 * at its own root.
 * @param {http.IncomingMessage} request
 * @param {string} seen the path that the function was sent
 */
function describeRoute(request, seen) {
  const key = request.headers['x-fission-route-key'];
  const parameters = routeParameters(request);
  if (!key) return { path: seen, resource: seen, routeKey: '$default', pathParameters: parameters };
  const base = process.env.FISSION_BASE_PATH ?? '';
  const below = (/** @type {string} */ path) => (path.startsWith(`${base}/`) ? path.slice(base.length) : path);
  const [, method, template] = /^(\S*) ?(.*)/.exec(Buffer.from(String(key), 'latin1').toString()) ?? [];
  const named = [...template.matchAll(/\{([^{}+]+)\+?\}/g)].map(([, name]) => [name, parameters?.[name]]);
  return {
    path: below(String(request.headers['x-fission-full-url']).split('?', 1)[0]),
    resource: below(template), routeKey: `${method} ${below(template)}`,
    pathParameters: parameters && inAnyCase(Object.fromEntries(named)),
  };
}

/**
 * @param {http.IncomingHttpHeaders} headers
 * @returns {Record<string, string> | undefined} those of a token that the router has verified, all as text
 */
function claimsOf(headers) {
  if (!headers['x-fission-token-verified']) return undefined;
  const claims = JSON.parse(Buffer.from(String(headers.authorization).split('.')[1], 'base64url').toString());
  const text = (/** @type {unknown} */ value) => (Array.isArray(value) ? `[${value.join(' ')}]` : asText(value));
  return Object.fromEntries(Object.entries(claims).map(([name, value]) => [name, text(value)]));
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
    request, query, isBase64Encoded, ...describeRoute(request, path), claims: claimsOf(headers),
    headers: group(v1 ? pairs : pairs.map(([name, value]) => [name.toLowerCase(), value])),
    parameters: group(new URLSearchParams(query)),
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
function eventV2({ request, path, routeKey, claims, headers: { cookie, ...headers }, ...call }) {
  const join = (/** @type {string[]} */ values) => values.join(',');
  const optional = {
    cookies: cookie?.flatMap((line) => line.split(/; */)),
    queryStringParameters: flatten(call.parameters, join),
    pathParameters: call.pathParameters,
    body: call.body,
  };
  return {
    version: '2.0', routeKey, rawPath: path, rawQueryString: call.query, headers: flatten(headers, join),
    requestContext: {
      ...call.shared, routeKey, time: call.time, timeEpoch: call.epoch,
      ...(claims && { authorizer: { jwt: { claims, scopes: claims.scope?.split(' ') ?? null } } }),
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
function eventV1({ request, path, resource, claims, headers, ...call }) {
  const last = (/** @type {string[]} */ values) => values.at(-1);
  return {
    version: '1.0', resource, path, httpMethod: request.method,
    headers: inAnyCase(flatten(headers, last) ?? {}), multiValueHeaders: inAnyCase(headers),
    queryStringParameters: flatten(call.parameters, last) ?? null,
    multiValueQueryStringParameters: flatten(call.parameters, (values) => values) ?? null,
    requestContext: {
      ...call.shared, httpMethod: request.method, path, resourcePath: resource, protocol: 'HTTP/1.1',
      ...(claims && { authorizer: { claims } }),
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
function setHead(result, response) {
  const { statusCode } = result;
  const status = Number(statusCode);
  if (!Number.isInteger(status) || status < 200 || status > 599) {
    throw new UserError(`The handler returned the statusCode ${inspect(statusCode)}, which is not from 200 to 599.`);
  }
  for (const [name, values] of Object.entries(headersOf(result))) response.setHeader(name, values);
  response.statusCode = status;
}

/**
 * @param {any} result with a statusCode
 * @param {http.ServerResponse} response
 * @param {string} type for a body whose result states none
 */
function sendResult(result, response, type) {
  const { body, isBase64Encoded } = result;
  setHead(result, response);
  if (typeof (body ?? '') !== 'string') {
    throw new UserError('The handler returned a body that is not a string. Use JSON.stringify(body).');
  }
  finish(response, Buffer.from(body ?? '', isBase64Encoded ? 'base64' : 'utf8'), body ? type : undefined);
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
