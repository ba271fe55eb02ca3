// Makes local time UTC. A helper process needs none of this, but a thread has the time zone of the whole program.
() => {
  const Local = Date;
  const { prototype, parse, UTC } = Local;
  for (const field of ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    prototype[`get${field}`] = prototype[`getUTC${field}`];
    if (field !== "Day") prototype[`set${field}`] = prototype[`setUTC${field}`];
  }
  prototype.getTimezoneOffset = () => 0;

  const two = (number) => String(number).padStart(2, "0");
  const layouts = {
    toDateString: (date) => date.toUTCString().replace(/(\w+), (\d+) (\w+) (\S+).*/, "$1 $3 $2 $4"),
    toTimeString: (date) => `${date.toUTCString().slice(-12)}+0000`,
    toString: (date) => `${date.toDateString()} ${date.toTimeString()}`,
    toLocaleDateString: (date) => `${two(date.getMonth() + 1)}/${two(date.getDate())}/${date.getFullYear()}`,
    toLocaleTimeString: (date) =>
      `${two(date.getHours() % 12 || 12)}${date.toUTCString().slice(-10, -4)} ${date.getHours() < 12 ? "AM" : "PM"}`,
    toLocaleString: (date) => `${date.toLocaleDateString()}, ${date.toLocaleTimeString()}`,
  };
  for (const [name, layout] of Object.entries(layouts)) {
    prototype[name] = function () {
      return Number.isNaN(this.getTime()) ? "Invalid Date" : layout(this);
    };
  }

  const hasZone = /^[+-]?\d{4,6}(-\d\d){0,2}$|\dZ$|\b(Z|UTC?|GMT|[A-Z]{1,2}[SDE]T)\b|:[\d.]+\s*[+-]\d/i;
  Local.parse = (given) => {
    const text = String(given).trim();
    return parse(hasZone.test(text) ? text : text + (/\dT\d/.test(text) ? "Z" : " GMT"));
  };
  const instant = (values) => {
    if (values.length > 1) return [UTC(...values)];
    return typeof values[0] === "string" ? [Local.parse(values[0])] : values;
  };
  globalThis.Date = new Proxy(Local, {
    construct: (_, values, type) => Reflect.construct(Local, instant(values), type),
    apply: () => new Local().toString(),
  });
  prototype.constructor = Date;
};
