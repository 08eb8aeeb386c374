-- Every write to a run's rows happens in one transaction that starts with a conditional UPDATE of `runs`.
-- A child row's `version` is the run's version when it was last written, so a worker reloads only what is new to it.

CREATE TABLE runs (
    id                       uuid PRIMARY KEY,
    version                  bigint NOT NULL,
    goal                     text NOT NULL,
    repo                     text NOT NULL,
    labels                   jsonb NOT NULL,
    status                   text NOT NULL,
    plan_status              text NOT NULL,
    stage                    text NOT NULL,
    target                   text,
    base_commit              text,
    round                    integer,
    steering_iterations      integer NOT NULL,
    human_review_round_trips integer NOT NULL,
    card_reason              text,
    card_detail              text,
    card_opened_at           timestamptz,
    halt                     jsonb,
    input_tokens             bigint,
    output_tokens            bigint,
    cost_micros              bigint,
    cost_forgiven_micros     bigint NOT NULL,
    delivery                 jsonb,
    -- Set while the run is landing on its target. Those for one target go in this order.
    landing_since            timestamptz,
    merged_commit            text,
    pull_request_url         text,
    preview                  jsonb,
    last_sequence            bigint NOT NULL,
    created_at               timestamptz NOT NULL,
    updated_at               timestamptz NOT NULL DEFAULT now(),

    -- Postgres reads each check afresh for every statement, and one constant is the quickest to read.
    CONSTRAINT stage_fits_plan_status CHECK (plan_status || '/' || stage = ANY ('{
        dispatching/prepare, dispatching/turns,
        assembling/assemble, assembling/gates, assembling/merge, assembling/scribe,
        assembly_steering/steering, in_review/review,
        assembly_complete/done, assembly_declined/done, stopped/done}'::text[])),
    CONSTRAINT card_is_open_exactly_in_review CHECK ((card_reason IS NOT NULL) = (plan_status = 'in_review')),
    CONSTRAINT only_an_approval_is_delivered CHECK (stage NOT IN ('merge', 'scribe') OR delivery IS NOT NULL),
    CONSTRAINT a_complete_run_has_its_commit CHECK (plan_status <> 'assembly_complete' OR merged_commit IS NOT NULL),
    CONSTRAINT budgets_are_not_negative CHECK (steering_iterations >= 0 AND human_review_round_trips >= 0)
) WITH (fillfactor = 70);
CREATE INDEX runs_by_age ON runs (created_at, id);
CREATE INDEX runs_by_status ON runs (status, created_at, id);
CREATE INDEX landing_runs ON runs (target, landing_since) WHERE landing_since IS NOT NULL;

-- Apart from `runs`, because it is large, read once, and may hold a password in the repository's address.
CREATE TABLE plans (
    run_id uuid PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    repo   text NOT NULL,
    plan   jsonb NOT NULL
);

-- Written once, when the base commit is known.
CREATE TABLE configs (
    run_id uuid PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    config jsonb NOT NULL
);

CREATE TABLE subtasks (
    run_id               uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    number               integer NOT NULL,
    version              bigint NOT NULL,
    id                   text NOT NULL,
    status               text NOT NULL,
    depends_on           integer[] NOT NULL,
    assigned_agent       text,
    locked_out_agents    text[] NOT NULL,
    recovery_attempts    integer NOT NULL,
    turns                integer NOT NULL,
    failures_in_a_row    integer NOT NULL,
    last_failure         text,
    given_up             boolean NOT NULL,
    child_run_id         uuid,
    conversation_host    uuid,
    conversation_used_at timestamptz,
    work                 jsonb,
    draft                jsonb,
    instructions         integer[] NOT NULL,
    job                  integer,

    PRIMARY KEY (run_id, number),
    CONSTRAINT ready_means_it_has_work CHECK (status NOT IN ('assemble_ready', 'completed') OR work IS NOT NULL),
    CONSTRAINT under_way_means_it_has_a_job CHECK ((status IN ('dispatched', 'running')) = (job IS NOT NULL)),
    CONSTRAINT the_author_is_not_locked_out CHECK (assigned_agent <> ALL (locked_out_agents))
);
CREATE INDEX subtasks_by_version ON subtasks (run_id, version);

CREATE TABLE directives (
    run_id       uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    number       integer NOT NULL,
    version      bigint NOT NULL,
    verb         text,
    source       text NOT NULL,
    severity     text NOT NULL,
    status       text NOT NULL,
    sender       text NOT NULL,
    feedback     text NOT NULL,
    evidence     text,
    round        integer NOT NULL,
    tree_hash    text,
    named        integer[] NOT NULL,
    target_files text[],
    implicated   integer[] NOT NULL,

    PRIMARY KEY (run_id, number),
    CONSTRAINT executing_means_it_has_a_scope CHECK (status <> 'executing' OR cardinality(implicated) > 0),
    CONSTRAINT a_verb_is_a_persons_act CHECK (verb IS NULL OR source = 'human-review')
);

CREATE TABLE rounds (
    run_id      uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    number      integer NOT NULL,
    version     bigint NOT NULL,
    base_commit text NOT NULL,
    tree_hash   text NOT NULL,
    included    jsonb NOT NULL,
    results     jsonb NOT NULL,
    rejected    boolean NOT NULL,
    created_at  timestamptz NOT NULL,

    PRIMARY KEY (run_id, number)
);

CREATE TABLE jobs (
    run_id         uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    number         integer NOT NULL,
    version        bigint NOT NULL,
    lane           text NOT NULL,
    subject        text NOT NULL,
    agent          text,
    max_parallel   integer,
    resume_on      uuid,
    spec           jsonb NOT NULL,
    status         text NOT NULL,
    attempt        integer NOT NULL,
    losses         integer NOT NULL,
    pause_reason   text,
    paused_until   timestamptz,
    paused_seconds integer NOT NULL,
    cut_short      boolean NOT NULL,
    input_tokens   bigint,
    output_tokens  bigint,
    cost_micros    bigint,
    -- These two are written outside the run's transaction too. They say nothing about the run's state.
    held           text,
    -- Running: the last heartbeat, from which the lease counts. Queued: when it was last offered to the broker.
    seen_at        timestamptz NOT NULL DEFAULT now(),
    created_at     timestamptz NOT NULL DEFAULT now(),

    PRIMARY KEY (run_id, number),
    CONSTRAINT running_means_it_was_claimed CHECK (status <> 'running' OR attempt > 0),
    CONSTRAINT only_a_queued_job_is_paused CHECK (paused_until IS NULL OR status = 'queued')
) WITH (fillfactor = 70);
CREATE INDEX jobs_by_version ON jobs (run_id, version);
CREATE INDEX open_jobs ON jobs (status, lane, run_id, number) WHERE status <> 'done';
CREATE INDEX resting_jobs ON jobs (run_id) WHERE held IS NOT NULL OR paused_until IS NOT NULL;

CREATE TABLE events (
    run_id     uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    sequence   bigint NOT NULL,
    type       text NOT NULL,
    payload    jsonb NOT NULL,
    created_at timestamptz NOT NULL,
    published  boolean NOT NULL DEFAULT false,

    PRIMARY KEY (run_id, sequence)
);
CREATE INDEX unpublished_events ON events (created_at) WHERE NOT published;

-- The git objects that a job made, stored with its result.
CREATE TABLE packs (
    run_id  uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    version bigint NOT NULL,
    data    bytea NOT NULL,

    PRIMARY KEY (run_id, version)
);
ALTER TABLE packs ALTER COLUMN data SET STORAGE EXTERNAL;

CREATE TABLE logs (
    run_id  uuid NOT NULL,
    id      bigint GENERATED ALWAYS AS IDENTITY,
    job     integer NOT NULL,
    attempt integer NOT NULL,
    chunk   integer NOT NULL,
    text    text NOT NULL,

    PRIMARY KEY (run_id, id),
    FOREIGN KEY (run_id, job) REFERENCES jobs ON DELETE CASCADE
);
CREATE INDEX logs_by_job ON logs (run_id, job, attempt, chunk);

-- A request with an answer is a receipt, which makes a repeat harmless. One with a body awaits a coordinator.
CREATE TABLE requests (
    key        text PRIMARY KEY,
    kind       text NOT NULL,
    run_id     uuid NOT NULL,
    sender     text NOT NULL,
    body       bytea,
    answer     jsonb,
    -- Its sender was told that it is deferred, and so will not hear of a refusal.
    deferred   boolean NOT NULL DEFAULT false,
    offered_at timestamptz NOT NULL DEFAULT now(),

    CONSTRAINT awaiting_or_answered CHECK ((body IS NULL) <> (answer IS NULL))
);
CREATE INDEX unanswered_requests ON requests (offered_at) WHERE answer IS NULL;

CREATE TABLE hosts (
    id      uuid PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE agent_pauses (
    agent  text PRIMARY KEY,
    reason text NOT NULL,
    until  timestamptz NOT NULL
);

CREATE TABLE tokens (
    name       text PRIMARY KEY,
    sha256     bytea NOT NULL UNIQUE,
    scope      text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE sign_ins (
    sha256     bytea PRIMARY KEY,
    kind       text NOT NULL,
    token      text NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

CREATE TABLE notes (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repo       text NOT NULL,
    note       text NOT NULL,
    run_id     uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX notes_by_repo ON notes (repo, id);
