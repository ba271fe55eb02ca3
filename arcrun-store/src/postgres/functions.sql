-- A write gives a list that starts with `ok` or with a refusal. It raises nothing, since others share its transaction.

CREATE OR REPLACE FUNCTION arcrun.now() RETURNS bigint LANGUAGE sql STABLE
RETURN (date_part('epoch', statement_timestamp()) * 1000)::bigint;

CREATE OR REPLACE FUNCTION arcrun.lease_end(lease bigint) RETURNS bigint LANGUAGE sql STABLE
RETURN CASE WHEN lease = 0 THEN 0 ELSE arcrun.now() + lease END;

-- When a worker may claim an execution: NULL if never, and 0 if it stands in the queue.
CREATE OR REPLACE FUNCTION arcrun.due_at(needs bytea[], wake_at bigint, unread integer, lease_until bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE RETURN CASE
    WHEN needs IS NULL THEN NULL
    WHEN wake_at = 0 THEN coalesce(lease_until, 0)
    WHEN unread > 0 THEN greatest(lease_until, 1)
    WHEN wake_at IS NOT NULL THEN greatest(lease_until, wake_at, 1)
END;

CREATE OR REPLACE FUNCTION arcrun.create_execution(
    _name bytea, _incarnation bytea, _namespace bytea, _id bytea, _workflow bytea, _lane bytea, _lease bigint,
    _from bigint, _heads bytea[], _payloads bytea[], _status text, _summary bytea, _wake_at bigint, _needs bytea[], _needs_hash bytea
) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
    _place bigint;
    _standing bytea;
BEGIN
    LOOP
        IF _from = 0 THEN
            INSERT INTO arcrun.executions (
                name, namespace, id, incarnation, workflow, needs, lane, created_at, updated_at, status, wake_at, length, token,
                lease_until, due_at, summary
            ) VALUES (
                _name, _namespace, _id, _incarnation, _workflow, _needs, _lane || _needs_hash, arcrun.now(), arcrun.now(), _status,
                _wake_at, cardinality(_heads), 1, arcrun.lease_end(_lease),
                arcrun.due_at(_needs, _wake_at, 0, arcrun.lease_end(_lease)), _summary
            ) ON CONFLICT DO NOTHING RETURNING place INTO _place;
            EXIT WHEN FOUND;
        END IF;
        SELECT incarnation INTO _standing FROM arcrun.executions WHERE name = _name;
        IF FOUND THEN
            RETURN CASE WHEN _standing = _incarnation THEN '{ok}' ELSE '{exists}' END;
        ELSIF _from <> 0 THEN
            RETURN '{fenced}';
        END IF;
    END LOOP;
    FOR nth IN 1..cardinality(_heads) LOOP
        INSERT INTO arcrun.records VALUES (_place, nth - 1, _heads[nth], _payloads[nth]);
    END LOOP;
    RETURN '{ok}';
END $$;

CREATE OR REPLACE FUNCTION arcrun.commit(
    _name bytea, _incarnation bytea, _token bigint, _consumed bytea[],
    _from bigint, _heads bytea[], _payloads bytea[], _status text, _summary bytea, _wake_at bigint, _needs bytea[], _needs_hash bytea
) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
    _place bigint;
    _read integer;
    _length bigint := _from + cardinality(_heads);
    _now bigint := arcrun.now();
BEGIN
    -- Most commits change nothing that is indexed, and a short statement is quicker to start.
    IF _needs IS NULL THEN
        UPDATE arcrun.executions SET length = _length, summary = _summary, updated_at = _now
        WHERE name = _name AND incarnation = _incarnation AND token = _token AND lease_until IS NOT NULL AND length = _from
            AND status = _status AND wake_at = _wake_at
        RETURNING place INTO _place;
    END IF;
    IF NOT FOUND THEN
        UPDATE arcrun.executions SET
            length = _length, status = _status, summary = _summary, wake_at = _wake_at, updated_at = _now,
            needs = coalesce(_needs, needs), lane = CASE WHEN _needs IS NULL THEN lane ELSE substr(lane, 1, 32) || _needs_hash END,
            due_at = arcrun.due_at(coalesce(_needs, needs), _wake_at, unread, lease_until)
        WHERE name = _name AND incarnation = _incarnation AND token = _token AND lease_until IS NOT NULL AND length = _from
        RETURNING place INTO _place;
    END IF;
    IF NOT FOUND THEN
        PERFORM FROM arcrun.executions WHERE name = _name AND incarnation = _incarnation AND token = _token
            AND lease_until IS NOT NULL AND length = _length AND length > _from;
        -- A repeat has only its records left out.
        RETURN CASE WHEN NOT FOUND THEN '{fenced}' ELSE arcrun.commit(
            _name, _incarnation, _token, _consumed, _length, '{}', '{}', _status, _summary, _wake_at, _needs, _needs_hash
        ) END;
    END IF;
    FOR nth IN 1..cardinality(_heads) LOOP
        INSERT INTO arcrun.records VALUES (_place, _from + nth - 1, _heads[nth], _payloads[nth]);
    END LOOP;
    IF cardinality(_consumed) > 0 THEN
        UPDATE arcrun.inbox SET body = NULL WHERE execution = _place AND name = ANY (_consumed) AND body IS NOT NULL;
        GET DIAGNOSTICS _read = ROW_COUNT;
        UPDATE arcrun.executions SET unread = unread - _read, due_at = arcrun.due_at(needs, wake_at, unread - _read, lease_until)
        WHERE name = _name;
    END IF;
    RETURN '{ok}';
END $$;

CREATE OR REPLACE FUNCTION arcrun.renew(_name bytea, _incarnation bytea, _token bigint, _lease bigint) RETURNS bytea[]
LANGUAGE plpgsql AS $$ BEGIN
    UPDATE arcrun.executions
    SET lease_until = arcrun.lease_end(_lease), due_at = arcrun.due_at(needs, wake_at, unread, arcrun.lease_end(_lease))
    WHERE name = _name AND incarnation = _incarnation AND token = _token AND lease_until IS NOT NULL;
    RETURN CASE WHEN FOUND THEN '{ok}' ELSE '{fenced}' END;
END $$;

-- `post` changes the same row, so one of the two always sees the other.
CREATE OR REPLACE FUNCTION arcrun.release(_name bytea, _incarnation bytea, _token bigint) RETURNS bytea[] LANGUAGE plpgsql AS $$ BEGIN
    UPDATE arcrun.executions SET lease_until = NULL, due_at = arcrun.due_at(needs, wake_at, 0, NULL)
    WHERE name = _name AND incarnation = _incarnation AND token = _token AND lease_until IS NOT NULL AND unread = 0;
    IF FOUND THEN
        RETURN '{ok}';
    END IF;
    PERFORM FROM arcrun.executions WHERE name = _name AND incarnation = _incarnation AND token = _token AND lease_until IS NOT NULL;
    RETURN CASE WHEN FOUND THEN '{messages_waiting}' ELSE '{fenced}' END;
END $$;

CREATE OR REPLACE FUNCTION arcrun.delete_execution(_name bytea, _incarnation bytea, _token bigint) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
    _place bigint;
BEGIN
    DELETE FROM arcrun.executions WHERE name = _name AND incarnation = _incarnation AND token = _token AND lease_until IS NOT NULL
    RETURNING place INTO _place;
    IF NOT FOUND THEN
        RETURN '{fenced}';
    END IF;
    DELETE FROM arcrun.records WHERE execution = _place;
    DELETE FROM arcrun.inbox WHERE execution = _place;
    RETURN '{ok}';
END $$;

CREATE OR REPLACE FUNCTION arcrun.post(_name bytea, _incarnation bytea, _message bytea, _id bytea, _stamp bytea, _body bytea) RETURNS bytea[]
LANGUAGE plpgsql AS $$
DECLARE
    _place bigint;
BEGIN
    SELECT place INTO _place FROM arcrun.executions WHERE name = _name AND incarnation = _incarnation FOR UPDATE;
    IF NOT FOUND THEN
        RETURN '{not_found}';
    END IF;
    INSERT INTO arcrun.inbox (execution, name, id, stamp, body) VALUES (_place, _message, _id, _stamp, _body) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        UPDATE arcrun.executions SET unread = unread + 1, due_at = arcrun.due_at(needs, wake_at, 1, lease_until) WHERE name = _name;
    ELSE
        SELECT stamp INTO _stamp FROM arcrun.inbox WHERE execution = _place AND name = _message;
    END IF;
    RETURN ARRAY['ok', _stamp];
END $$;

CREATE OR REPLACE FUNCTION arcrun.claim(_name bytea, _lease bigint) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
    _row record;
BEGIN
    SELECT namespace, id, incarnation, token, coalesce(lease_until, 0) AS lease_until INTO _row
    FROM arcrun.executions WHERE name = _name FOR UPDATE;
    IF NOT FOUND THEN
        RETURN '{not_found}';
    ELSIF _row.lease_until > arcrun.now() THEN
        RETURN '{owned}';
    END IF;
    UPDATE arcrun.executions SET
        token = token + 1, lease_until = arcrun.lease_end(_lease),
        due_at = arcrun.due_at(needs, wake_at, unread, arcrun.lease_end(_lease))
    WHERE name = _name;
    RETURN ARRAY['ok', _row.namespace, _row.id, _row.incarnation, int8send(_row.token + 1), int8send(_row.lease_until)];
END $$;

-- The lanes that start with a prefix and have a due execution. It steps through the index, however long each lane is.
CREATE OR REPLACE FUNCTION arcrun.lanes(_prefix bytea) RETURNS TABLE (lane bytea, due_at bigint, namespace bytea, workflow bytea, needs bytea[])
LANGUAGE plpgsql STABLE ROWS 10 AS $$ BEGIN
    lane := _prefix;
    LOOP
        SELECT e.lane, e.due_at, e.namespace, e.workflow, e.needs INTO lane, due_at, namespace, workflow, needs
        FROM arcrun.executions e WHERE e.lane > lanes.lane AND e.due_at IS NOT NULL ORDER BY e.lane, e.due_at LIMIT 1;
        EXIT WHEN NOT FOUND OR substr(lane, 1, length(_prefix)) <> _prefix;
        IF due_at <= arcrun.now() THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION arcrun.claim_due(_prefix bytea, _abilities bytea[], _lease bigint) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
    _line record;
    _name bytea;
BEGIN
    -- Each lane has two lines: those whose time has come, and the queue.
    FOR _line IN
        SELECT l.lane, line.first, line.last
        FROM arcrun.lanes(_prefix) l, (VALUES (1, arcrun.now()), (0, 0)) line (first, last), LATERAL (
            SELECT e.due_at, e.place FROM arcrun.executions e WHERE e.lane = l.lane AND e.due_at BETWEEN line.first AND line.last
            ORDER BY e.due_at, e.place LIMIT 1
        ) head
        WHERE l.needs <@ _abilities ORDER BY line.first DESC, head.due_at, head.place
    LOOP
        SELECT name INTO _name FROM arcrun.executions WHERE lane = _line.lane AND due_at BETWEEN _line.first AND _line.last
        ORDER BY due_at, place LIMIT 1 FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            RETURN arcrun.claim(_name, _lease);
        END IF;
    END LOOP;
    RETURN '{not_found}';
END $$;

-- Held until the commit, so no block becomes visible after a later one of its shelf. They come sorted, so none deadlocks.
CREATE OR REPLACE FUNCTION arcrun.lock_shelves(_shelves bigint[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(shelf) FROM unnest(_shelves) shelf;
END $$;

CREATE OR REPLACE FUNCTION arcrun.put_blocks(
    _replaces boolean, _namespace bytea, _names bytea[], _shelves bytea[], _pages bytea[], _types bytea[], _kinds bytea[],
    _ids bytea[], _document_types bytea[], _page_names bytea[], _created_ats bigint[], _metadata bytea[], _contents bytea[],
    _tag_counts bigint[], _tags bytea[], _word_counts bigint[], _words bigint[]
) RETURNS bytea[] LANGUAGE plpgsql AS $$
DECLARE
    _new record;
    _tags_used integer := 0;
    _words_used integer := 0;
BEGIN
    FOR _new IN SELECT * FROM unnest(
        _names, _shelves, _pages, _types, _kinds, _ids, _document_types, _page_names, _created_ats, _metadata, _contents,
        _tag_counts, _word_counts
    ) given (name, shelf, page, type, kind, id, document_type, page_name, created_at, metadata, content, tags, words)
    LOOP
        INSERT INTO arcrun.blocks (
            name, shelf, page, type, namespace, kind, id, document_type, page_name, created_at, metadata, content, word_count,
            tags, words
        ) VALUES (
            _new.name, _new.shelf, _new.page, _new.type, _namespace, _new.kind, _new.id, _new.document_type, _new.page_name,
            _new.created_at, _new.metadata, _new.content, _new.words, _tags[_tags_used + 1:_tags_used + _new.tags],
            nullif(_words[_words_used + 1:_words_used + _new.words], '{}')
        ) ON CONFLICT (name) DO UPDATE SET
            page = excluded.page, type = excluded.type, document_type = excluded.document_type, page_name = excluded.page_name,
            created_at = excluded.created_at, metadata = excluded.metadata, content = excluded.content,
            word_count = excluded.word_count, tags = excluded.tags, words = excluded.words
        WHERE _replaces;
        IF NOT FOUND THEN
            RETURN '{exists}';
        END IF;
        _tags_used := _tags_used + _new.tags;
        _words_used := _words_used + _new.words;
    END LOOP;
    RETURN '{ok}';
END $$;

CREATE OR REPLACE FUNCTION arcrun.delete_block(_name bytea) RETURNS bytea[] LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM arcrun.blocks WHERE name = _name;
    RETURN CASE WHEN FOUND THEN '{ok}' ELSE '{not_found}' END;
END $$;

-- The planner puts this into its caller's query, and drops the conditions that are NULL. One of the first three is given.
CREATE OR REPLACE FUNCTION arcrun.matching(
    _shelf bytea, _page bytea, _type bytea, _document_type bytea, _tag bytea, _without_tag bytea, _after bigint, _before bigint
) RETURNS SETOF arcrun.blocks LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT * FROM arcrun.blocks
    WHERE (_shelf IS NULL OR shelf = _shelf) AND (_page IS NULL OR page = _page) AND (_type IS NULL OR type = _type)
        AND (_document_type IS NULL OR document_type = _document_type)
        AND (_tag IS NULL OR _tag = ANY (tags)) AND (_without_tag IS NULL OR _without_tag <> ALL (tags))
        AND (_after IS NULL OR created_at > _after) AND (_before IS NULL OR created_at < _before);
END;

CREATE OR REPLACE FUNCTION arcrun.delete_matching(
    _shelf bytea, _page bytea, _type bytea, _document_type bytea, _tag bytea, _without_tag bytea, _after bigint, _before bigint
) RETURNS bytea[] LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$ BEGIN
    DELETE FROM arcrun.blocks WHERE name = ANY (ARRAY(
        SELECT name FROM arcrun.matching(_shelf, _page, _type, _document_type, _tag, _without_tag, _after, _before)
    ));
    RETURN '{ok}';
END $$;

-- A function keeps its plans, and one that was made while a table was small would scan it whole once it is large.
DO $$
DECLARE
    _function regprocedure;
BEGIN
    FOR _function IN
        SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE pronamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'arcrun.blocks'::regclass) AND lanname = 'plpgsql'
    LOOP
        EXECUTE format('ALTER FUNCTION %s SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off', _function);
    END LOOP;
END $$;
