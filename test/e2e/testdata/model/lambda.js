// Keeps its event in a module variable, which is safe on Lambda.
let current;

exports.handler = async (event) => {
  current = event;
  await new Promise((resolve) => setTimeout(resolve, 30));
  return { statusCode: 200, body: current.body };
};
