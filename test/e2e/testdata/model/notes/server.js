// Adds each body to a file that its releases have too, and answers with that file and its version.
const fs = require('fs');
const version = fs.readFileSync('version.txt', 'utf8').trim();
if (version === 'broken') throw new Error('broken');
fs.mkdirSync('uploads', { recursive: true });

require('http').createServer(async (request, response) => {
  const note = Buffer.concat(await request.toArray()).toString();
  if (note) fs.appendFileSync('notes.txt', `${note}\n`);
  response.end(`${version} ${fs.readFileSync('notes.txt')}`);
}).listen(process.env.PORT);
