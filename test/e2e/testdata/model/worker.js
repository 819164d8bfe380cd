// Records each call, message and tick, and answers with $STATUS. A pod cannot reach the ledger, so it has only the log.
const fs = require('fs');
const { LEDGER, VERSION, STATUS } = process.env;

function record(kind, id, status) {
  const line = `ledger ${kind} ${id} ${VERSION} ${status}`;
  console.log(line);
  if (fs.existsSync(LEDGER)) fs.appendFileSync(LEDGER, `${line}\n`);
}

module.exports = async ({ request }) => {
  if (request.get('x-fission-timer-name')) {
    const id = request.get('x-fission-call-id') ?? request.get('x-fission-request-id');
    record('tick', id, 0);
    await new Promise((resolve) => setTimeout(resolve, 700)); // So a kill is likely to interrupt one.
    record('tick', id, 200);
    return { status: 200 };
  }
  record('job', request.body.id, STATUS);
  return { status: Number(STATUS), body: request.body.id };
};
