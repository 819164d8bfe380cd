import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { WebSocketServer } from 'ws';
import { shout } from './common.cjs';
import app from './express.cjs';

await setTimeout(50);
if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const server = app.listen(3000, () => console.log(`listening on ${server.address().port}`));
  new WebSocketServer({ server }).on('connection', shout);
}
