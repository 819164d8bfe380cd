const { Readable } = require('node:stream');

const answers = {
  text: () => ({ status: 201, body: 'héllo' }),
  json: () => ({ status: 200, body: { a: [1] }, headers: { 'Set-Cookie': ['a=1', 'b=2'] } }),
  bytes: () => ({ status: 200, body: Buffer.from([0, 255]) }),
  empty: () => ({ status: 204 }),
  readable: () => ({ status: 200, body: Readable.from(['a', 'b']) }),
  express: ({ response }) => response.status(202).cookie('id', 'a b', { httpOnly: true }).json('sent'),
  later: ({ response }) => {
    setImmediate(() => response.send('later'));
    return {};
  },
  redirect: ({ response }) => response.redirect('/a b'),
  query: ({ request }) => ({ status: 200, body: request.query }),
  nothing: () => {},
  badStatus: () => ({ status: 'fine', body: 'a' }),
  stray: () => {
    Promise.reject(new Error('a stray error'));
    return { status: 200 };
  },
};

module.exports = async (context) => answers[context.request.path.slice(1)](context);
