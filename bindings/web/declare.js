// Prints the constants of tickwire.h, and where the fields of its structs lie on wasm32.
import { readFileSync } from "node:fs";

const header = readFileSync(new URL("../../crates/ffi/include/tickwire.h", import.meta.url), "utf8").replace(/\/\/.*/g, "");
const TYPES = { uint32_t: ["u32", 4, 4], TwHandle: ["u32", 4, 4], int32_t: ["i32", 4, 4], uint64_t: ["u64", 8, 8], int64_t: ["i64", 8, 8], double: ["f64", 8, 8], TwBytes: ["bytes", 8, 4] };
const WANTED = ["TwCall", "TwConfig", "TwEvent", "TwMatchConfig", "TwMatchStats", "TwRequest", "TwStats"];

console.log("// Generated from tickwire.h by bindings/renew.");
for (const [, name, value] of header.matchAll(/#define TW_(\w+) (-?\d+)$/gm)) console.log(`export const ${name} = ${value};`);
for (const name of WANTED) {
  const [, body] = header.match(new RegExp(`typedef struct ${name} \\{([^}]*)\\}`));
  let [end, widest] = [0, 4];
  const fields = [...body.matchAll(/(\w+) (\w+);/g)].map(([, type, field]) => {
    const [kind, size, alignment] = TYPES[type];
    [end, widest] = [Math.ceil(end / alignment) * alignment + size, Math.max(widest, alignment)];
    return `${field}: ["${kind}", ${end - size}]`;
  });
  console.log(`export const ${name} = { size: ${Math.ceil(end / widest) * widest}, fields: { ${fields.join(", ")} } } as const;`);
}
