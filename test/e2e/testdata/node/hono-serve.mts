import { serve } from '@hono/node-server';
import app from './hono.mjs';

serve({ fetch: app.fetch, port: 3000 });
