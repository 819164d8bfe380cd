// The function that a spare process calls to warm up.
'use strict';

/**
 * @param {import('./invoke').Context} context
 * @returns {Promise<object>}
 */
module.exports = async ({ request }) => ({
  status: 200,
  body: request.method === 'GET' ? request.path : [request.query, request.body],
  headers: { 'Cache-Control': 'no-store' },
});
