/**
 * @typedef {{total: number, address?: string, payment?: {id: string, amount: number}}} Order
 * @typedef {{request: {body: Order, headers: Record<string, string>}}} Context
 * @typedef {{status: number, body: object}} Answer
 */

/**
 * A step may be called again after a crash, so the payment takes its id from the run. A payment service that is
 * given the same id twice charges once.
 * @param {Context} context
 * @returns {Answer}
 */
export function charge({ request }) {
  if (!(request.body?.total > 0)) {
    return refuse("Order.Invalid", "the total must be above 0");
  }
  return { status: 200, body: { id: `pay-${request.headers["x-fission-workflow-run"]}`, amount: request.body.total } };
}

/**
 * @param {Context} context
 * @returns {Answer}
 */
export function ship({ request }) {
  if (!request.body.address) {
    return refuse("Order.Undeliverable", "the order has no address");
  }
  return { status: 200, body: { to: request.body.address } };
}

/**
 * @param {Context} context
 * @returns {Answer}
 */
export function refund({ request }) {
  return { status: 200, body: { of: request.body.payment?.id, amount: request.body.payment?.amount } };
}

/**
 * An error with a type of its own is not retried, and a catch can name it.
 * @param {string} errorType
 * @param {string} cause
 * @returns {Answer}
 */
function refuse(errorType, cause) {
  return { status: 422, body: { errorType, cause } };
}
