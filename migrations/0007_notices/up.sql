-- Null while a run has none.
ALTER TABLE runs ADD COLUMN notices jsonb;
