const express = require('express');
const { digestOfUpload, proceed, steps } = require('./common.cjs');

const app = express();
app.all('/origin', (req, res) => res.send(`${req.ip} ${req.protocol}://${req.get('host')}${req.originalUrl}`));
app.get('/cookies', (req, res) => res.cookie('a', '1').cookie('b', '2').end());
app.post('/upload', async (req, res) => res.send(await digestOfUpload(req)));
app.get('/stream', (req, res) => steps().pipe(res));
app.get('/proceed', (req, res) => res.send(proceed()));
app.post('/json', express.json(), (req, res) => res.json([req.body, req.query]));
app.get('/throw', () => {
  throw new Error('a private detail');
});

module.exports = app;
