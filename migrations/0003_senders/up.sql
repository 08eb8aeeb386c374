-- Whether it is the token that `reconvene up` made for the person whose machine this is.
ALTER TABLE tokens ADD COLUMN is_stacks_own boolean NOT NULL DEFAULT false;

-- Format 1 stored no submitter, and no more of a directive's sender than its name.
ALTER TABLE plans ADD COLUMN submitter text NOT NULL DEFAULT '', ADD COLUMN submitter_kind text NOT NULL DEFAULT 'unknown';
ALTER TABLE plans ALTER COLUMN submitter DROP DEFAULT, ALTER COLUMN submitter_kind DROP DEFAULT;
ALTER TABLE directives ADD COLUMN sender_kind text NOT NULL DEFAULT 'unknown';
ALTER TABLE directives ALTER COLUMN sender_kind DROP DEFAULT;

-- `fingerprint` is of a request's id and contents, by which it is known if it comes again by the other transport.
ALTER TABLE requests ADD COLUMN sender_kind text, ADD COLUMN fingerprint text;
CREATE INDEX requests_by_fingerprint ON requests (fingerprint) WHERE fingerprint IS NOT NULL;

-- The repository of a submission that awaits a coordinator, as the run will show it.
CREATE FUNCTION pg_temp.repo_in(body bytea) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    address text;
BEGIN
    address := rtrim(ltrim(convert_from(body, 'UTF8'), U&'\FEFF')::json ->> 'repo', '/');
    RETURN regexp_replace(regexp_replace(address, '^(https?://)[^/]*@', '\1'), '^(\w+://[^/:]*):[^/]*@', '\1@');
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

-- A key now covers the sender, and a submission's repository. `Request::receipt` makes the same ones.
UPDATE requests SET
    sender_kind = CASE WHEN body IS NOT NULL OR sender IN (SELECT name FROM tokens) THEN 'token' ELSE 'broker_user' END,
    key = left(encode(sha256(convert_to(concat(key, E'\n', sender, E'\n', CASE kind WHEN 'run' THEN
        coalesce((SELECT repo FROM runs WHERE id = run_id), pg_temp.repo_in(body)) END), 'UTF8')), 'hex'), 32);
ALTER TABLE requests ALTER COLUMN sender_kind SET NOT NULL;
DROP FUNCTION pg_temp.repo_in;
