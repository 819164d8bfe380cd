// Recognises the calls of timers that stand for another platform's schedules.
'use strict';

const SCHEDULE_PATH = '/.fission/schedule';

/**
 * No caller of a route can send a timer's header.
 * @param {import('node:http').IncomingMessage} request
 * @returns {URLSearchParams | undefined} the schedule's settings
 */
function scheduleOf({ headers, url = '' }) {
  if (!headers['x-fission-timer-name']) return undefined;
  const [path, query] = url.split('?');
  return path === SCHEDULE_PATH ? new URLSearchParams(query) : undefined;
}

module.exports = { scheduleOf };
