// Tries what the query says, and answers "ok" or the error.
const fs = require('fs');
const actions = {
  read: (path) => void fs.readFileSync(path),
  list: (path) => void fs.readdirSync(path),
  write: (path) => fs.writeFileSync(path, 'x'),
  signal: (pid) => void process.kill(Number(pid), 0),
  connect: (path) => new Promise((resolve, reject) => {
    const socket = require('net').connect(path, () => resolve(void socket.destroy())).on('error', reject);
  }),
  variable: (name) => process.env[name],
};
module.exports = async ({ request }) => {
  try {
    return { status: 200, body: (await actions[request.query.do](request.query.with)) ?? 'ok' };
  } catch (error) {
    console.log(error.message);
    return { status: 200, body: error.message };
  }
};
