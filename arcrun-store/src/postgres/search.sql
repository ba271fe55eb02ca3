-- BM25, as in the store in memory. $1 to $8 are the filter, $9 is the shelf, $10 the words and $11 the limit.
WITH shelf AS (
    SELECT count(*)::float8 AS blocks, greatest(avg(word_count::float8), 1) AS mean_length FROM arcrun.blocks WHERE shelf = $9
), hits AS (
    SELECT name, place, nth, word_count, cardinality(array_positions(words, word))::float8 AS times,
        count(*) OVER (PARTITION BY nth)::float8 AS holders
    FROM unnest($10) WITH ORDINALITY AS wanted (word, nth)
    JOIN arcrun.matching($1, $2, $3, $4, $5, $6, $7, $8) ON words @> ARRAY[word]
), scores AS (
    SELECT name, sum(
        ln(1 + (greatest(blocks, holders) - holders + 0.5) / (holders + 0.5)) * times * 2.2
            / (times + 1.2 * (0.25 + 0.75 * word_count::float8 / mean_length))
        ORDER BY nth
    ) AS score
    FROM hits, shelf GROUP BY name, place ORDER BY score DESC, place LIMIT $11
)
SELECT kind, id, content, document_type, page_name, created_at, place, tags, metadata
FROM scores JOIN arcrun.blocks USING (name) ORDER BY score DESC, place
