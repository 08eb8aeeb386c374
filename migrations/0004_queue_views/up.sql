-- The runs that wait for an earlier delivery to the same target.
CREATE VIEW waiting_deliveries AS
    SELECT id AS run_id FROM runs this WHERE landing_since IS NOT NULL AND EXISTS (
        SELECT FROM runs other
        WHERE (other.repo, other.target) = (this.repo, this.target) AND other.landing_since IS NOT NULL
            AND (other.landing_since, other.id) < (this.landing_since, this.id));

-- The jobs that should each have a message in a queue.
CREATE VIEW jobs_on_offer AS
    SELECT run_id, number, lane, resume_on, seen_at FROM jobs
    WHERE status = 'queued' AND (held IS NULL OR held = 'repo_not_allowed')
        AND (paused_until IS NULL OR seen_at >= paused_until);
