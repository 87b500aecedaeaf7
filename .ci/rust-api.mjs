// Prints a line for each public item, field, variant, method and trait of the crates, from the pages that `cargo doc` has made.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

const [docs, crate] = process.argv.slice(2);
/** @type {Record<string, string>} */
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&nbsp;": " ", "&amp;": "&" };
/** Of the traits that the compiler gives, only these are promised. */
const UNPROMISED = /^impl.* (!\w+|Freeze|Unpin|UnsafeUnpin|UnwindSafe|RefUnwindSafe|StructuralPartialEq) for /;

/** @param {string} html */
function plain(html) {
  const text = html.replace(/<(summary|a href="#" class="tooltip").*?<\/(summary|a)>/gs, "").replace(/<div class="where">/g, " ").replace(/<[^>]*>/g, "");
  return text.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity).replace(/\s+/g, " ").replace(/\( /g, "(").replace(/, \)/g, ")").replace(/,? ?$/, "");
}

/** @param {string} page */
function linesOf(page) {
  const own = page.split(/<h2 id="(?:blanket-implementations|implementors)"/)[0].replace(/<h2 id="deref-methods.*?(?=<h2 id="trait-impl)/s, "");
  const [, declared = ""] = own.match(/<pre class="rust item-decl">(.*?)<\/pre>/s) ?? [];
  const [inherent, traits = ""] = own.split(/(?=<h2 id="(?:trait|synthetic)-implementations")(.*)/s);
  const members = inherent.matchAll(/<h[34] class="code-header">(.*?)<\/h[34]>|<span id="(?:variant\.(\w+)\.field|structfield)[^>]*>.*?<code>(.*?)<\/code>/gs);
  const impls = [...traits.matchAll(/<h3 class="code-header">(.*?)<\/h3>/gs)].map(([, line]) => plain(line)).filter((line) => !UNPROMISED.test(line));
  // Those with no parameters are many, so they go by their names alone.
  const brief = impls.map((line) => line.replace(/^impl (\w+) for \w+$/, "impl $1"));
  const head = plain(declared).replace(/ \{ .*/, "");
  return [head, ...[...members].map(([, line, variant, field]) => plain(line ?? (variant ? `${variant}.${field}` : field))), ...brief];
}

for (const file of readdirSync(join(docs, crate), { recursive: true, encoding: "utf8" })) {
  const [, modules, name] = file.match(/^(.*?)(?:struct|enum|trait|fn|type|constant|static|derive|macro)\.(\w+)\.html$/) ?? [];
  const page = name ? readFileSync(join(docs, crate, file), "utf8") : "";
  if (page.includes("item-decl")) for (const line of linesOf(page)) console.log(`${modules.replaceAll("/", "::")}${name}: ${line}`);
}
