/** An error of the library's, or of the network's. Its message names the cause. */
export class TickwireError extends Error {
  override name = "TickwireError";
}

/** A call has failed, or the session has ended. */
export class CallError<E = unknown> extends TickwireError {
  override name = "CallError";

  /**
   * @param code One of `Code`, or from 1,000 up the game's. It is 0 for a request's own error.
   * @param error That error.
   */
  constructor(readonly code: number, message: string, readonly error?: E) {
    super(message);
  }
}

/** Runs the game's code. What that throws is reported as uncaught, and does not unwind through the library. */
export function shielded(work: () => unknown): void {
  try {
    work();
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}

/** Anything else would be taken for an address in the module, or be cut to bytes. */
export function asBytes(data: Uint8Array): Uint8Array {
  if (data instanceof Uint8Array) return data;
  throw new TickwireError(`${Object.prototype.toString.call(data)} is not a Uint8Array`);
}
