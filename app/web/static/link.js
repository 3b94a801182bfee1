// The socket to the server: one question at a time, and it reconnects by itself.

const ANSWER_TIMEOUT_MS = 10000;

class Link {
  constructor(onProblem) {
    this.onProblem = onProblem;
    this.socket = null;
  }

  get isOpen() {
    return this.socket?.readyState === WebSocket.OPEN;
  }

  open() {
    const socket = (this.socket = new WebSocket(`${location.origin.replace("http", "ws")}/live`));
    socket.onmessage = (event) => this.settle?.(JSON.parse(event.data));
    socket.onclose = (event) => socket === this.socket && this.fail(event.reason);
  }

  // Resolves to the answer, or to null if the connection is lost first.
  ask(request) {
    return new Promise((resolve) => {
      const timeout = setTimeout(() => this.fail(), ANSWER_TIMEOUT_MS);
      this.settle = (answer) => {
        clearTimeout(timeout);
        resolve(answer);
      };
      this.socket.send(JSON.stringify(request));
    });
  }

  fail(reason) {
    this.close();
    this.onProblem(`${reason || "The connection to facepeak was lost."} Trying again…`);
    this.retry = setTimeout(() => this.open(), RETRY_MS);
  }

  close() {
    clearTimeout(this.retry);
    const socket = this.socket;
    this.socket = null;
    socket?.close();
    this.settle?.(null);
  }
}
