array_ops:
  - [{operation: average, input: [{a: {b: "2"}}, {a: {b: 4}}], args: {key: a.b}}, {result: 3}]
  - [{operation: sum, input: [{a: 1}, {}], args: {key: a}}, {error: "item 1 of `input`, at `a`"}]
  - [{operation: sort, input: [{a: 1}], args: {key: b}}, {error: "no item of `input` has `b`"}]
  - [{operation: sort, input: [{n: "10"}, {n: ""}, {n: "9"}], args: {key: n}}, {result: [{n: "9"}, {n: "10"}, {n: ""}]}]
  - [{operation: sort, input: ["2026-01-01T05:00:00Z", "2026-01-01T10:00:00+09:00"]}, {result: ["2026-01-01T10:00:00+09:00", "2026-01-01T05:00:00Z"]}]
  - [{operation: sort, input: ["2026-01-01T10:00:00+09:00", "2026-01-01T05:00:00Z", x]}, {result: ["2026-01-01T05:00:00Z", "2026-01-01T10:00:00+09:00", x]}]
  - [{operation: max, input: [{t: "2026-01-01T05:00:00Z"}, {t: "2026-01-01T10:00:00+09:00"}], args: {key: t}}, {result: "2026-01-01T05:00:00Z"}]
  - [{operation: min, input: [{n: 2}, {n: "1.5"}], args: {key: n}}, {result: 1.5}]
  - [{operation: max_by, input: [{}, {n: 2, id: a}, {n: 2, id: b}, {n: 1}], args: {key: n}}, {result: {n: 2, id: a}}]
  - [{operation: sort, input: [{n: n/a}, {n: "100"}, {n: "9"}], args: {key: n}}, {result: [{n: "9"}, {n: "100"}, {n: n/a}], warning: sorted_as_text}]
  - [{operation: sort, input: [{n: "Roe, A"}, {n: ""}, {n: Doe}], args: {key: n}}, {result: [{n: ""}, {n: Doe}, {n: "Roe, A"}]}]
  - [{operation: sort, input: [2, 1], args: {order: desc}}, {result: [1, 2], warning: ignored_argument}]
  - [{operation: max_by, input: [{n: 9}, {n: "#DIV/0!"}], args: {key: n}}, {error: "item 1 of `input` has \"#DIV/0!\" at `n`"}]
  - [{operation: max_by, input: [{n: "9,50"}, {n: "100,00"}], args: {key: n}}, {error: which is not a number}]
  - [{operation: max_by, input: [{n: "2026-01-02"}, {n: "2025-12-31"}], args: {key: n}}, {result: {n: "2026-01-02"}}]
  - [{operation: min_by, input: [], args: {key: n}}, {result: null}]
  - [{operation: min_by, input: [1]}, {error: "needs `args.key`"}]
  - [{operation: unique, input: [{id: 1, v: a}, {id: 1, v: b}, {v: c}, {v: c}], args: {key: id}}, {result: [{id: 1, v: a}, {v: c}, {v: c}]}]
  - [{operation: flatten, input: [{data: {rows: [1, [2]]}}, {data: {}}, {data: {rows: [3]}}], args: {key: rows}}, {result: [1, [2], 3]}]
  - [{operation: pluck, input: [{a: 1}, {}], args: {key: a}}, {result: [1, null]}]
  - [{operation: pluck, input: [{a: 1}], args: {key: b}}, {result: [null], warning: missing_key}]
  - [{operation: batch, input: [], args: {size: 2}}, {result: []}]
  - [{operation: batch, input: [1], args: {size: 0}}, {error: at least 1}]
  - [{operation: range, args: {end: "3"}}, {result: [0, 1, 2]}]
  - [{operation: range, args: {start: 5, end: 0, step: -2}}, {result: [5, 3, 1]}]
  - [{operation: range, args: {end: 1000000000000}}, {error: at most 1000000}]
string_ops:
  - [{operation: match, input: tea, args: {pattern: '\d'}}, {result: null}]
  - [{operation: match, input: "a1 b", args: {pattern: '([a-z])(\d)?', all: true}}, {result: [[a1, a, "1"], [b, b, null]]}]
  - [{operation: match, input: a, args: {pattern: '(?=a)'}}, {error: look-around}]
  - [{operation: replace_pattern, input: "2026-05 x", args: {pattern: '(\d+)-(?<m>\d+)', to: '${m}/$1a $$ $'}}, {result: "05/2026a $ $ x"}]
  - [{operation: replace_pattern, input: price, args: {pattern: price, to: $5}}, {error: "write `$$`"}]
number_ops:
  - [{operation: multiply, input: 1.5, args: {value: 1.5, decimals: 1}}, {result: 2.25, warning: ignored_argument}]
  - [{operation: round, input: 1.256, args: {value: 2}}, {result: 1, warning: ignored_argument}]
  - [{operation: format, input: "12345678901234567.89"}, {result: "12345678901234568.00", warning: number_rounded}]
  - [{operation: format, input: 1.5, args: {decimals: 18}}, {result: "1.500000000000000000"}]
  - [{operation: format, input: "89000000000000000123", args: {decimals: 0}}, {result: "89000000000000000123"}]
  - [{operation: multiply, input: 9007199254740993, args: {value: 0.5}}, {result: 4503599627370496, warning: number_rounded}]
date_ops:
  - [{operation: format, input: "Thu, 14 May 2026 09:30:00 CEST"}, {error: the zone `CEST`}]
  - [{operation: format, input: "Thu, 14 May 2026 09:30:00 EDT"}, {result: "2026-05-14T09:30:00-04:00"}]
  - [{operation: format, input: "Thu, 14 May 2026 09:30:00 +0200 (CEST)"}, {result: "2026-05-14T09:30:00+02:00"}]
  - [{operation: format, input: "2026-05-14", args: {layout: RFC3339}}, {error: nothing to fill in}]
  - [{operation: parse, input: "2026-05-04", args: {layout: "%Y-%d-%m"}}, {result: {iso: "2026-05-04T00:00:00Z", year: 2026, month: 5, day: 4, hour: 0, min: 0, sec: 0}, warning: ignored_argument}]
  - [{operation: add, input: "2024-02-29", args: {years: 1, months: 1}}, {result: "2025-03-29T00:00:00Z"}]
  - [{operation: format, input: "2024-02-29", args: {layout: YYYY-MM-01}}, {error: nothing to fill in}]
  - [{operation: format, input: 1700000000}, {result: "2023-11-14T22:13:20Z"}]
  - [{operation: format, input: "1700000000123", args: {layout: "%T%.f MST"}}, {result: "22:13:20.123 MST"}]
  - [{operation: format, input: 20260514}, {result: "2026-05-14T00:00:00Z"}]
  - [{operation: format, input: "2026"}, {error: is not a date}]
  - [{operation: format, input: "2026-07-01T12:00:00Z", args: {layout: "15:04 MST", timezone: Europe/Berlin}}, {result: "14:00 CEST"}]
  - [{operation: format, input: "2026-07-01", args: {timezone: Mars/Olympus}}, {error: no time zone}]
  - [{operation: format, input: "2026-07-01", args: {layout: YYYY-MM-DD}}, {error: nothing to fill in}]
  - [{operation: parse, input: "2026-07-01 00:30", args: {timezone: Asia/Taipei}}, {result: {iso: "2026-06-30T16:30:00Z", year: 2026, month: 7, day: 1, hour: 0, min: 30, sec: 0}}]
  - [{operation: add, input: "2027-03-27T12:00", args: {duration: 1d, timezone: Europe/Berlin}}, {result: "2027-03-28T12:00:00+02:00"}]
  - [{operation: add, input: "2027-03-27T12:00", args: {duration: 24h, timezone: Europe/Berlin}}, {result: "2027-03-28T13:00:00+02:00"}]
  - [{operation: add, input: "2028-01-31", args: {duration: 1mo}}, {result: "2028-02-29T00:00:00Z"}]
  - [{operation: add, input: "2028-02-29", args: {years: -1, duration: 1.5d}}, {result: "2027-03-01T12:00:00Z"}]
code:
  - [{code: "return {ids: new Set([1, 2]), by: new Map([['a', new Set([3])]])};"}, {data: {ids: [1, 2], by: {a: [3]}}}]
  - [{code: "return input;", input: 9007199254740993}, {data: 9007199254740992, warning: number_rounded}]
  - [{code: "return [input.id + 2n, input.half];", input: {id: 9007199254740993, half: 0.5}, integers: bigint}, {data: [9007199254740995, 0.5]}]
  - [{code: "return 0 / 0;"}, {data: null, warning: not_a_number}]
  - [{code: "return new Date(0).toLocaleString('de', {timeZone: 'Asia/Tokyo'});"}, {error: date_ops}]
  - [{code: "return new Intl.DateTimeFormat('en', {timeZone: 'Asia/Tokyo'});"}, {error: date_ops}]
  - [{code: "return (1234.5).toLocaleString('de');"}, {data: "1234.5", warning: locale_ignored}]
  - [{code: "return 'a'.localeCompare('b');"}, {data: -1}]
filter:
  - [{items: [{Price: 12}], condition: price > 5}, {data: {items: [], count: 0}, warning: missing_key}]
  - [{items: [{Price: 12}], condition: {key: price, value: 12}}, {data: {items: [], count: 0}, warning: missing_key}]
  - [{items: [{Kind: a}], group_by: kind}, {data: {items: [{Kind: a}], count: 1, groups: {"null": [{Kind: a}]}}, warning: missing_key}]
  - [{items: [{n: 1}], condition: error || deleted != null}, {data: {items: [], count: 0}}]
parse_data:
  - [{format: csv, from: "name;price\nTea;1,5\nRice;2,5"}, {data: {rows: [{name: Tea, price: "1,5"}, {name: Rice, price: "2,5"}]}}]
  - [{format: csv, from: "\uFEFF\r\n a \tb\t\r\n007\t\"x\r\n\"\"y\"\t\r\n\t\t\r\n"}, {data: {rows: [{a: "007", b: "x\r\n\"y"}]}}]
  - [{format: csv, from: "```csv\na, b\n 1,  2\n```\n"}, {data: {rows: [{a: " 1", b: " 2"}]}}]
  - [{format: csv, from: "a,b\nx, 2\nTotal:,2"}, {data: {rows: [{a: x, b: " 2"}, {a: "Total:", b: "2"}]}, warning: total_row}]
  - [{format: csv, from: "a;b, c\nx;2,50"}, {data: {rows: [{a: x, "b, c": "2,50"}]}}]
  - - {format: feed, from: '<rss version="2.0"><channel><item><title>Big <i>news</i> now</title><description>a</description></item></channel></rss>'}
    - data: {title: null, items: [{id: "Big <i>news</i> now: a", title: Big <i>news</i> now, link: null, published: null, summary: a}]}
  - [{format: csv, from: "sep=|\na|b,c\n1|2,3"}, {data: {rows: [{a: "1", "b,c": "2,3"}]}}]
  - [{format: csv, from: "Report, May\nID,Full  Name,x\n1,Jan,2", columns: [full name, id]}, {data: {rows: [{full name: Jan, id: "1"}]}}]
  - [{format: csv, from: "name\nDoe, Jan\nRoe; A", columns: [name]}, {data: {rows: [{name: "Doe, Jan"}, {name: "Roe; A"}]}}]
  - [{format: csv, from: "Name, first;Sum, EUR\nDoe, J;1,5"}, {data: {rows: [{"Name, first": "Doe, J", "Sum, EUR": "1,5"}]}}]
  - [{format: csv, from: "a,b;\n1,2;"}, {data: {rows: [{a: "1", "b;": "2;"}]}}]
  - [{format: csv, from: "PK\x03\x04"}, {error: "set `format: xlsx`"}]
  - [{format: csv, from: ""}, {data: {rows: []}}]
  - [{format: csv, from: "a,b\n1"}, {data: {rows: [{a: "1", b: ""}]}, warning: short_row}]
  - [{format: csv, from: "Report\na,b\n1,2"}, {error: "name its `columns`"}]
  - [{format: csv, from: "Report;\na;b\n1;2"}, {error: "row 2 has a value in column 2"}]
  - [{format: csv, from: "a,b\r\n\r\n1,2\r\n1,2,3\r\n"}, {error: "row 4 has 3 cells"}]
  - [{format: csv, from: "a,b\n1,\"2\n3,4\n"}, {error: "a quote in row 2 is never closed"}]
  - [{format: csv, from: "a,a\n1,2"}, {error: "names `a` twice"}]
  - [{format: csv, from: "Name;Mail\nJan;j", columns: [name, email]}, {error: "no column `email`"}]
  - [{format: csv, from: [a]}, {error: "`from` is a list"}]
  - [{format: xlsx, from: text}, {error: "`as: file`"}]
  - [{format: ndjson, from: "{\"a\": 1}\r\n\r\n2\n"}, {data: {rows: [{a: 1}, 2]}}]
  - [{format: ndjson, from: "1\n{"}, {error: row 2 is not JSON}]
  - [{format: yaml, from: "version: 3.10"}, {data: {value: {version: 3.1}}, warning: respelled_number}]
  - [{format: yaml, from: "a: 1\na: 2"}, {error: line 2}]
  - - {format: xml, from: "<?xml version='1.0'?><a x:k='1 &amp; 2'>\n <b> t &lt; &#233;</b><c/><b><![CDATA[<i>]]></b>mixed\n</a>", lists: [c]}
    - {data: {value: {a: {"@x:k": "1 & 2", b: [" t < é", "<i>"], c: [""], "#text": mixed}}}}
  - [{format: xml, from: "<!DOCTYPE a [<!ENTITY e SYSTEM 'notes.txt'>]><a>&e;</a>"}, {error: no other is ever loaded}]
  - [{format: xml, from: "<a>\n<b>1</b>"}, {error: "line 2: `<a>` is never closed"}]
  - [{format: xml, from: "<a/><a/>"}, {error: second root}]
  - - format: feed
      from: >-
        <?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0"><channel><title>Café</title><item><title>One</title>
        <link>https://example.com/1</link><pubDate>Thu, 14 May 2026 09:30:00 +0800</pubDate><description>Tea</description></item></channel></rss>
    - data: {title: Café, items: [{id: "https://example.com/1", title: One, link: "https://example.com/1", published: "2026-05-14T01:30:00Z", summary: Tea}]}
  - - format: feed
      from: <feed xmlns="http://www.w3.org/2005/Atom"><entry><id>e1</id><link rel="self" href="https://example.com/s"/><link href="https://example.com/p"/><updated>soon</updated></entry></feed>
    - {data: {title: null, items: [{id: e1, title: null, link: "https://example.com/p", published: null, summary: null}]}, warning: unreadable_date}
format_data:
  - [{format: csv, rows: [{a: 1}], columns: [a, bb]}, {data: {text: "a,bb\n1,\n"}, warning: missing_key}]
  - [{format: csv, rows: [{a: "=1", b: "-1.5"}, {"@c": [1], a: "-x", b: null}]}, {data: {text: "a,b,'@c\n'=1,-1.5,\n'-x,,[1]\n"}}]
  - [{format: csv, rows: [{a: "+1", b: 2}], columns: [a], raw: true}, {data: {text: "a\n+1\n"}}]
  - [{format: csv, rows: [], columns: [a, b]}, {data: {text: "a,b\n"}}]
  - [{format: csv, rows: [1]}, {error: row 0 is a number}]
  - [{format: ndjson, rows: [{a: "x\ny"}, 2]}, {data: {text: "{\"a\":\"x\\ny\"}\n2\n"}}]
parse_document:
  - - {format: html, from: "<details><summary>Refunds</summary>In&shy;side</details>Price <del>20</del><ins>15</ins><button>Buy</button><button>Sell</button>"}
    - data: {text: "Refunds\nInside\n\nPrice 15 Buy Sell", title: ""}
  - - {from: "<table><caption>May</caption><tr><th>Item<th colspan=2>Sum<tr><td rowspan=2>a|b<td><td>10<sup>3</sup><tr><td>1<sup>st</sup></table>"}
    - {data: {text: "May\n\n| Item | Sum |  |\n| --- | --- | --- |\n| a\\|b |  | 10^3 |\n|  | 1st |  |", title: ""}}
  - [{from: "<table><tr><td><h1>Hi</h1><td>there</table>"}, {data: {text: "# Hi\n\nthere", title: Hi}}]
  - [{from: "a;b\n;2", format: csv}, {data: {text: "| a | b |\n| --- | --- |\n|  | 2 |", title: ""}}]
