import { getConnInfo } from '@hono/node-server/conninfo';
import { Hono } from 'hono';
import { setCookie } from 'hono/cookie';
import { Readable } from 'node:stream';
import { digest, proceed, steps } from './common.cjs';

const app = new Hono();
app.all('/origin', (c) => c.text(`${getConnInfo(c).remote.address} ${c.req.url}`));
app.get('/cookies', (c) => {
  setCookie(c, 'a', '1');
  setCookie(c, 'b', '2');
  return c.body(null);
});
app.post('/upload', async (c) => c.text(await digest(((await c.req.parseBody()).file as File).stream())));
app.get('/stream', () => new Response(Readable.toWeb(steps()) as ReadableStream));
app.get('/proceed', (c) => c.text(proceed()));

export default app;
