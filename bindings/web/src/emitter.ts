import { shielded } from "./errors.js";

/** Typed events. An event with no listener is dropped. */
export class Emitter<Events extends Record<keyof Events, unknown[]>> {
  #listeners = new Map<keyof Events, Set<(...details: never) => void>>();

  /** Listens until the result is called. */
  on<Name extends keyof Events>(name: Name, listener: (...details: Events[Name]) => void): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /**
   * Says whether anyone was listening.
   * @internal
   */
  emit<Name extends keyof Events>(name: Name, ...details: Events[Name]): boolean {
    const listeners = [...(this.#listeners.get(name) ?? [])] as ((...details: Events[Name]) => void)[];
    listeners.forEach((listener) => shielded(() => listener(...details)));
    return listeners.length > 0;
  }
}
