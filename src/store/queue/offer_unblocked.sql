-- Offers the jobs whose pause is over, the deliveries whose turn has come, and as many jobs of a busy agent as now fit.
-- Rows that a rival holds are skipped: it is dealing with them.
-- Keep to joins. A subquery for each row is estimated so dear that Postgres compiles the statement every time it runs.
WITH resting AS (
    SELECT run_id, number, agent, max_parallel, held, paused_until, seen_at FROM jobs
    WHERE held IS NOT NULL OR paused_until IS NOT NULL
), running AS (
    SELECT agent, count(*) AS jobs FROM jobs WHERE status = 'running' AND held IS NULL GROUP BY agent
), rested AS (
    SELECT run_id, number FROM resting
    WHERE paused_until <= now() AND seen_at < paused_until AND held IS DISTINCT FROM 'unreadable'
    UNION
    SELECT run_id, number FROM resting
    WHERE held = 'delivery_ahead' AND NOT EXISTS (SELECT FROM waiting_deliveries WHERE run_id = resting.run_id)
    UNION
    SELECT run_id, number FROM (
        SELECT run_id, number, agent, max_parallel, row_number() OVER (PARTITION BY agent ORDER BY seen_at, number) AS place
        FROM resting WHERE held = 'agent_busy') AS waiting
    LEFT JOIN running USING (agent)
    WHERE place + coalesce(running.jobs, 0) <= max_parallel
)
UPDATE jobs SET seen_at = now(), held = CASE held WHEN 'repo_not_allowed' THEN held END
WHERE (run_id, number) IN (
    SELECT run_id, number FROM jobs JOIN rested USING (run_id, number)
    WHERE held IS NOT NULL OR seen_at < paused_until FOR UPDATE OF jobs SKIP LOCKED)
RETURNING run_id, number, lane, subject, agent, resume_on
