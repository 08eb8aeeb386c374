-- A check says why it runs. Format 1 told a gate on a carried tree from a round's by the run's stage.
UPDATE jobs SET spec = spec || '{"kind": "delivery_gate"}'
WHERE status <> 'done' AND spec ->> 'kind' = 'gate' AND run_id IN (SELECT id FROM runs WHERE stage = 'merge');
