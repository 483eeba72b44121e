// Prints the nanoseconds that one operation took, and how many entries it dealt with.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [module, operation, file, scratch] = process.argv.slice(1);
const { SessionManager } = await import(pathToFileURL(module));
const dir = join(scratch, "sessions");

function report(work, operations = 1) {
  const start = process.hrtime.bigint();
  const entries = work();
  console.log(String((process.hrtime.bigint() - start) / BigInt(operations)), entries);
}

const operations = {
  append() {
    const { messages } = SessionManager.open(file).buildSessionContext();
    const session = SessionManager.create(scratch, dir);
    const appendAll = () => messages.map((message) => session.appendMessage(message)).length;
    appendAll(); // to warm the JIT
    report(appendAll, messages.length);
  },
  read: () => report(() => SessionManager.open(file).getEntries().length),
  prompt: () => report(() => SessionManager.open(file).buildSessionContext().messages.length),
  fork: () => report(() => SessionManager.forkFrom(file, scratch, dir).getEntries().length),
};
operations[operation]();
rmSync(dir, { recursive: true, force: true });
