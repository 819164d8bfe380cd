/** @param {{request: {query: Record<string, string>}}} context */
module.exports = async (context) => {
  const name = context.request.query.name ?? "world";
  return { status: 200, headers: { "Content-Type": "text/plain" }, body: `Hello, ${name}, from Node ${process.version}!\n` };
};
