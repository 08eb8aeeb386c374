-- What only some runs have, such as drafted subtasks. They share a column, since diesel takes 32 for a table.
ALTER TABLE runs ADD COLUMN extras jsonb;

-- `pushed` is a person's own commit, for a subtask that is one.
ALTER TABLE subtasks ADD COLUMN question text, ADD COLUMN dropped boolean NOT NULL DEFAULT false, ADD COLUMN pushed jsonb;

-- What an answer answers, and the findings that a dispute or a dismissal is about.
ALTER TABLE directives ADD COLUMN question text, ADD COLUMN findings integer[] NOT NULL DEFAULT '{}';
