-- A subtask's definition stands on its own row. `plans.plan` stays as the record of what was submitted.
-- `depends_on` also has the dependencies that conflicts have added; `planned_after` has only the plan's.
ALTER TABLE subtasks
    ADD COLUMN title         text,
    ADD COLUMN prompt        text NOT NULL DEFAULT '',
    ADD COLUMN role          text NOT NULL DEFAULT 'code',
    ADD COLUMN first_agent   text,
    ADD COLUMN planned_after text[] NOT NULL DEFAULT '{}';

-- The paths are lax, so a plan that cannot be read matches nothing and fails no other run's upgrade.
UPDATE subtasks SET
    title = planned ->> 'title',
    prompt = coalesce(planned ->> 'prompt', ''),
    role = coalesce(planned ->> 'role', 'code'),
    first_agent = planned ->> 'agent',
    planned_after = ARRAY(SELECT earlier #>> '{}' FROM jsonb_path_query(planned, '$.depends_on[*] ? (@.type() == "string")') AS earlier)
FROM plans, jsonb_path_query(plan, '$.subtasks[*]') WITH ORDINALITY AS listed (planned, place)
WHERE (subtasks.run_id, subtasks.number) = (plans.run_id, place);

ALTER TABLE subtasks
    ALTER COLUMN prompt DROP DEFAULT, ALTER COLUMN role DROP DEFAULT, ALTER COLUMN planned_after DROP DEFAULT;
