module.exports = async () => ({ status: 200, body: "hello from 0.6" });
