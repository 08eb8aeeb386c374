-- Offers again the $4 jobs of lane $1 and host $2 that have been on offer longest, and for at least $3.
-- Rows that a rival holds are skipped: it is dealing with them.
UPDATE jobs SET seen_at = now()
WHERE (run_id, number) IN (
    SELECT run_id, number FROM jobs_on_offer
    WHERE lane = $1 AND resume_on IS NOT DISTINCT FROM $2 AND seen_at < now() - $3
    ORDER BY seen_at LIMIT $4 FOR UPDATE SKIP LOCKED)
RETURNING run_id, number, lane, subject, agent, resume_on
