-- Null while a round has none.
ALTER TABLE rounds ADD COLUMN early_experiments jsonb;

-- What a gate's command did on a base, for any run that has the same. It is a cache, and may be emptied at any time.
CREATE TABLE base_results (
    -- A hash of the repository, the commit and all the settings that the command runs under.
    key        bytea PRIMARY KEY,
    results    bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Each time that a test failed and then passed on one tree. It outlives its run.
CREATE TABLE flakes (
    repo      text NOT NULL,
    test      text NOT NULL,
    run_id    uuid NOT NULL,
    tree_hash text NOT NULL,
    PRIMARY KEY (repo, test, run_id, tree_hash)
);

-- All that a failed gate printed, for the authors who are sent back.
CREATE TABLE gate_outputs (
    run_id    uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    gate      integer NOT NULL,
    tree_hash text NOT NULL,
    output    text NOT NULL,
    PRIMARY KEY (run_id, gate, tree_hash)
);
