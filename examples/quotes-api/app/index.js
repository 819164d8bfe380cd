import { format, share } from "money";

/** @typedef {{status: number, body: object}} Answer */

const TAX_PERCENT = 20;
const centsByProduct = new Map([
  ["tea", 450],
  ["mug", 1200],
  ["kettle", 3999],
]);

/** @returns {Answer} */
export function products() {
  return { status: 200, body: [...centsByProduct].map(([name, cents]) => ({ name, price: format(cents) })) };
}

/**
 * Prices an order such as {"tea": 2, "mug": 1}.
 * @param {{request: {body?: Record<string, number>}}} context
 * @returns {Answer}
 */
export function quote({ request }) {
  let net = 0;
  for (const [name, count] of Object.entries(request.body ?? {})) {
    const cents = centsByProduct.get(name);
    if (cents === undefined || !Number.isInteger(count) || count < 1) {
      return { status: 400, body: { error: `cannot order ${count} of ${name}` } };
    }
    net += cents * count;
  }
  const tax = share(net, TAX_PERCENT);
  return { status: 200, body: { net: format(net), tax: format(tax), total: format(net + tax) } };
}
