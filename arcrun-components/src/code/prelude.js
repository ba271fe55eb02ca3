// Sets a script's globals, and gives the function that writes its result as JSON.
(input, sha256, note, warn) => {
  const { stringify, rawJSON } = JSON;
  const exact = (_, value) => (typeof value === "bigint" ? rawJSON(String(value)) : value);
  const show = (value) => {
    try {
      return typeof value === "object" && !(value instanceof Error) ? stringify(value, exact) : String(value);
    } catch {
      return String(value);
    }
  };
  const log = (...values) => note(values.map(show).join(" ").toWellFormed());
  globalThis.input = input;
  globalThis.sha256 = (text) => sha256(String(text).toWellFormed());
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  const writable = (key, value) => {
    if (typeof value === "string" && !value.isWellFormed()) {
      warn("lossy_text", "the result holds half of a character, which was replaced; cut text by `[...text]`");
      return value.toWellFormed();
    }
    if (typeof value === "number" && !Number.isFinite(value)) {
      warn("not_a_number", `the result holds ${value}, which JSON can only write as null; check the arithmetic`);
    }
    // JSON would write either as `{}`.
    if (value instanceof Set) return [...value];
    if (value instanceof Map) {
      return [...value.keys()].some((name) => typeof name === "object") ? [...value] : Object.fromEntries(value);
    }
    return exact(key, value);
  };
  return (result) => stringify(result, writable) ?? "null";
};
