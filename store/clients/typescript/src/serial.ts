/** Runs the tasks that have the same name one at a time, in the order that they were given. */
export class Serial {
  readonly #last = new Map<string, Promise<unknown>>();

  run<T>(name: string, task: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(name) ?? Promise.resolve()).then(task);
    const forget = (): void => {
      if (this.#last.get(name) === settled) this.#last.delete(name);
    };
    const settled = result.then(forget, forget);
    this.#last.set(name, settled);
    return result;
  }

  /** Waits for the tasks that have been given so far. */
  async settled(): Promise<void> {
    await Promise.all(this.#last.values());
  }
}
