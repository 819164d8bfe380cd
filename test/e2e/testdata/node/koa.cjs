const Koa = require('koa');
const { digestOfUpload, proceed, steps } = require('./common.cjs');

const routes = {
  '/': () => 'home',
  '/origin': (ctx) => `${ctx.ip} ${ctx.href}`,
  '/cookies': (ctx) => ctx.cookies.set('a', '1').set('b', '2') && 'set',
  '/upload': (ctx) => digestOfUpload(ctx.req),
  '/stream': steps,
  '/proceed': proceed,
};

const app = new Koa();
app.use(async (ctx) => {
  ctx.body = await routes[ctx.path](ctx);
});

module.exports = app;
