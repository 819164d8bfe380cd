const euros = new Intl.NumberFormat("en", { style: "currency", currency: "EUR" });

/**
 * @param {number} cents
 * @returns {string}
 */
export const format = (cents) => euros.format(cents / 100);

/**
 * @param {number} cents
 * @param {number} percent
 * @returns {number} that share, to the nearest cent
 */
export const share = (cents, percent) => Math.round((cents * percent) / 100);
