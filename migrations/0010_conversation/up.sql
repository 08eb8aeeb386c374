-- The subtasks that were drafted from the goal, until a person starts them.
ALTER TABLE runs ADD COLUMN proposal jsonb;

-- `pushed` is a person's own commit, for a subtask that is one.
ALTER TABLE subtasks ADD COLUMN question text, ADD COLUMN dropped boolean NOT NULL DEFAULT false, ADD COLUMN pushed jsonb;

-- What an answer answers, and the findings that a dispute or a dismissal is about.
ALTER TABLE directives ADD COLUMN question text, ADD COLUMN findings integer[] NOT NULL DEFAULT '{}';
