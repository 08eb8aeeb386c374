ALTER TABLE runs
    DROP CONSTRAINT stage_fits_plan_status,
    ADD CONSTRAINT stage_fits_plan_status CHECK (plan_status || '/' || stage = ANY ('{
        dispatching/prepare, dispatching/turns,
        assembling/assemble, assembling/gates, assembling/merge, assembling/scribe,
        assembly_steering/steering, in_review/review, in_pull_request/pull_request,
        assembly_complete/done, assembly_declined/done, stopped/done}'::text[]));
CREATE INDEX followed_runs ON runs (repo) WHERE pull_request_url IS NOT NULL AND stage <> 'done';

-- Workers take turns to ask a forge about a repository. `trouble` is why the last of them could not.
CREATE TABLE forge_polls (
    repo          text PRIMARY KEY,
    due_at        timestamptz NOT NULL,
    trouble       text,
    trouble_until timestamptz
);
