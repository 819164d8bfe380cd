// Every step of order.yaml. It notes each call on the topic "steps" before it answers.
const { randomUUID } = require('crypto');
const { setTimeout: sleep } = require('timers/promises');
const { env } = process;

async function post(url, headers, value) {
  for (let tries = 0; tries < 100; tries++, await sleep(200)) {
    const request = { method: 'POST', headers, body: JSON.stringify(value), signal: AbortSignal.timeout(5000) };
    const response = await fetch(url, request).catch(() => undefined);
    await response?.text().catch(() => undefined);
    if (response?.ok) return;
  }
  throw new Error(`${url} takes nothing`);
}

module.exports = async ({ request }) => {
  const began = Date.now();
  const { order } = request.body;
  const [run, state, key, attempt] = ['run-name', 'state', 'key', 'attempt'].map((name) => request.get(`x-fission-workflow-${name}`));
  await post(`${env.FISSION_TOPICS_URL}/steps`, { 'X-Fission-Token': env.FISSION_TOPICS_TOKEN },
    { call: randomUUID(), began, run, state, key, attempt: Number(attempt), revision: Number(env.REVISION) });
  await sleep(20);

  if (state === 'charge' && order % 5 === 0 && attempt === '1') return { status: 500 };
  if (state === 'ship' && order % 3 === 0) return { status: 409, body: { errorType: 'OutOfStock', cause: 'none' } };
  if (state === 'pack' && order % 2 === 0) { // The run does not wait for it yet.
    await post(`${env.FISSION_WORKFLOWS_URL}/runs/${run}/events/approved`,
      { 'X-Fission-Token': env.FISSION_WORKFLOWS_TOKEN, 'Idempotency-Key': key }, order);
  }
  return { status: 200, body: { did: `${state} ${order}` } };
};
