// The source of frames: a native client, behind a WebSocket.

/** @import { Source } from "./types.js" */

/**
 * It and each of its frames fail once the demo has stopped.
 * @returns {Promise<Source>}
 */
export async function connect() {
  const socket = new WebSocket(new URL("play", location.href.replace(/^http/, "ws")));
  const next = () =>
    new Promise((resolve, reject) => {
      socket.onmessage = (event) => resolve(JSON.parse(event.data));
      socket.onclose = reject;
      if (socket.readyState === WebSocket.CLOSED) reject();
    });
  return {
    ...(await next()),
    frame(request) {
      socket.send(JSON.stringify(request));
      return next();
    },
  };
}
