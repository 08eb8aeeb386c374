-- The format that the data is in. Each release that adds a migration raises it, before it changes anything else.
CREATE FUNCTION data_format() RETURNS integer LANGUAGE sql IMMUTABLE RETURN 2;

-- A program names its format in `application_name`, which connection poolers pass on; the bare name is format 1.
-- Other clients, such as psql and pg_restore, are not held to any.
CREATE FUNCTION require_current_program() RETURNS boolean LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    program text := current_setting('application_name');
BEGIN
    IF program = 'reconvene' OR substring(program FROM '^reconvene format (\d+)$')::integer < data_format() THEN
        RAISE 'the database is in format %, for which this Reconvene is too old; upgrade this worker or command', data_format();
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION refuse_older_programs() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM require_current_program();
    RETURN NULL;
END $$;

-- The other tables are written only in a transaction that first writes `runs`.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{runs, jobs, events, logs, requests, hosts, tokens, sign_ins, notes}'::text[] LOOP
        EXECUTE format(
            'CREATE TRIGGER refuse_older_programs BEFORE %s ON %I FOR EACH STATEMENT EXECUTE FUNCTION refuse_older_programs()',
            CASE WHEN name IN ('jobs', 'events') THEN 'UPDATE' ELSE 'INSERT OR UPDATE OR DELETE' END, name);
    END LOOP;
END $$;

-- Every program reads the list of migrations as it starts, so one that is too old gets no further.
ALTER TABLE __diesel_schema_migrations RENAME TO migrations;
CREATE VIEW __diesel_schema_migrations AS SELECT version, run_on FROM migrations WHERE require_current_program();
