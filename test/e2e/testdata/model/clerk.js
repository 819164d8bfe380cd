// Both steps of trip.yaml. A broken version fails the last.
const { VERSION, QUALITY } = process.env;

module.exports = async ({ request }) => {
  if (QUALITY === 'broken' && request.get('x-fission-workflow-state') === 'last') {
    return { status: 400, body: { errorType: `Broken${VERSION}` } };
  }
  return { status: 200, body: VERSION };
};
