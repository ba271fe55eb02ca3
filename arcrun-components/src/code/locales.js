// QuickJS has no locales and no time zones, and would ignore a request for one in silence.
(warn) => {
  const guard = (type, name, position) => {
    const original = type.prototype[name];
    const guarded = function (...values) {
      const [locale, options] = values.slice(position);
      if ((options?.timeZone ?? "UTC") !== "UTC") {
        throw new RangeError("scripts run in UTC and have no `timeZone`; use `date_ops` with `args.timezone`");
      }
      if (locale !== undefined || options !== undefined) {
        warn("locale_ignored", `\`${name}\` ignores its locale and options; format with \`date_ops\` or \`number_ops\``);
      }
      return original.apply(this, values.slice(0, position));
    };
    Object.defineProperty(type.prototype, name, { value: guarded, writable: true, configurable: true });
  };
  for (const type of [Date, Number, BigInt]) guard(type, "toLocaleString", 0);
  for (const name of ["toLocaleDateString", "toLocaleTimeString"]) guard(Date, name, 0);
  for (const name of ["toLocaleLowerCase", "toLocaleUpperCase"]) guard(String, name, 0);
  guard(String, "localeCompare", 1);
};
