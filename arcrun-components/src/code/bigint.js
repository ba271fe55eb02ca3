// Parses JSON with each integer as a BigInt.
(text) =>
  JSON.parse(text, (_, value, { source }) => (typeof value === "number" && /^-?\d+$/.test(source) ? BigInt(source) : value));
