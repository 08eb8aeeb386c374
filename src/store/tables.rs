//! The tables of `migrations/`, as diesel sees them.

diesel::table! {
    runs (id) {
        id -> Uuid,
        version -> Int8,
        goal -> Text,
        repo -> Text,
        labels -> Jsonb,
        status -> Text,
        plan_status -> Text,
        stage -> Text,
        target -> Nullable<Text>,
        base_commit -> Nullable<Text>,
        round -> Nullable<Int4>,
        steering_iterations -> Int4,
        human_review_round_trips -> Int4,
        card_reason -> Nullable<Text>,
        card_detail -> Nullable<Text>,
        card_opened_at -> Nullable<Timestamptz>,
        halt -> Nullable<Jsonb>,
        input_tokens -> Nullable<Int8>,
        output_tokens -> Nullable<Int8>,
        cost_micros -> Nullable<Int8>,
        cost_forgiven_micros -> Int8,
        delivery -> Nullable<Jsonb>,
        extras -> Nullable<Jsonb>,
        git_dir -> Nullable<Text>,
        landing_since -> Nullable<Timestamptz>,
        merged_commit -> Nullable<Text>,
        pull_request_url -> Nullable<Text>,
        preview -> Nullable<Jsonb>,
        last_sequence -> Int8,
        created_at -> Timestamptz,
        updated_at -> Timestamptz,
        notices -> Nullable<Jsonb>,
    }
}

diesel::table! {
    plans (run_id) {
        run_id -> Uuid,
        repo -> Text,
        plan -> Jsonb,
        submitter -> Text,
        submitter_kind -> Text,
    }
}

diesel::table! {
    configs (run_id) {
        run_id -> Uuid,
        config -> Jsonb,
    }
}

diesel::table! {
    subtasks (run_id, number) {
        run_id -> Uuid,
        number -> Int4,
        version -> Int8,
        id -> Text,
        status -> Text,
        depends_on -> Array<Int4>,
        assigned_agent -> Nullable<Text>,
        locked_out_agents -> Array<Text>,
        recovery_attempts -> Int4,
        turns -> Int4,
        failures_in_a_row -> Int4,
        last_failure -> Nullable<Text>,
        given_up -> Bool,
        question -> Nullable<Text>,
        dropped -> Bool,
        pushed -> Nullable<Jsonb>,
        child_run_id -> Nullable<Uuid>,
        conversation_host -> Nullable<Uuid>,
        conversation_used_at -> Nullable<Timestamptz>,
        work -> Nullable<Jsonb>,
        draft -> Nullable<Jsonb>,
        instructions -> Array<Int4>,
        job -> Nullable<Int4>,
        title -> Nullable<Text>,
        prompt -> Text,
        role -> Text,
        first_agent -> Nullable<Text>,
        planned_after -> Array<Text>,
    }
}

diesel::table! {
    directives (run_id, number) {
        run_id -> Uuid,
        number -> Int4,
        version -> Int8,
        verb -> Nullable<Text>,
        source -> Text,
        severity -> Text,
        status -> Text,
        sender -> Text,
        feedback -> Text,
        evidence -> Nullable<Text>,
        round -> Int4,
        tree_hash -> Nullable<Text>,
        named -> Array<Int4>,
        target_files -> Nullable<Array<Text>>,
        implicated -> Array<Int4>,
        question -> Nullable<Text>,
        findings -> Array<Int4>,
        sender_kind -> Text,
    }
}

diesel::table! {
    rounds (run_id, number) {
        run_id -> Uuid,
        number -> Int4,
        version -> Int8,
        base_commit -> Text,
        tree_hash -> Text,
        included -> Jsonb,
        results -> Jsonb,
        rejected -> Bool,
        created_at -> Timestamptz,
        early_experiments -> Nullable<Jsonb>,
    }
}

diesel::table! {
    base_results (key) {
        key -> Bytea,
        results -> Bytea,
        created_at -> Timestamptz,
    }
}

diesel::table! {
    flakes (repo, test, run_id, tree_hash) {
        repo -> Text,
        test -> Text,
        run_id -> Uuid,
        tree_hash -> Text,
    }
}

diesel::table! {
    gate_outputs (run_id, gate, tree_hash) {
        run_id -> Uuid,
        gate -> Int4,
        tree_hash -> Text,
        output -> Text,
    }
}

diesel::table! {
    jobs (run_id, number) {
        run_id -> Uuid,
        number -> Int4,
        version -> Int8,
        lane -> Text,
        subject -> Text,
        agent -> Nullable<Text>,
        max_parallel -> Nullable<Int4>,
        resume_on -> Nullable<Uuid>,
        spec -> Jsonb,
        status -> Text,
        attempt -> Int4,
        losses -> Int4,
        pause_reason -> Nullable<Text>,
        paused_until -> Nullable<Timestamptz>,
        paused_seconds -> Int4,
        cut_short -> Bool,
        input_tokens -> Nullable<Int8>,
        output_tokens -> Nullable<Int8>,
        cost_micros -> Nullable<Int8>,
        held -> Nullable<Text>,
        seen_at -> Timestamptz,
        created_at -> Timestamptz,
    }
}

diesel::table! {
    events (run_id, sequence) {
        run_id -> Uuid,
        sequence -> Int8,
        #[sql_name = "type"]
        kind -> Text,
        payload -> Jsonb,
        created_at -> Timestamptz,
        published -> Bool,
    }
}

diesel::table! {
    packs (run_id, version) {
        run_id -> Uuid,
        version -> Int8,
        data -> Bytea,
    }
}

diesel::table! {
    logs (run_id, id) {
        run_id -> Uuid,
        id -> Int8,
        job -> Int4,
        attempt -> Int4,
        chunk -> Int4,
        text -> Text,
    }
}

diesel::table! {
    requests (key) {
        key -> Text,
        kind -> Text,
        run_id -> Uuid,
        sender -> Text,
        body -> Nullable<Bytea>,
        answer -> Nullable<Jsonb>,
        deferred -> Bool,
        offered_at -> Timestamptz,
        sender_kind -> Text,
        fingerprint -> Nullable<Text>,
    }
}

diesel::table! {
    hosts (id) {
        id -> Uuid,
        seen_at -> Timestamptz,
    }
}

diesel::table! {
    forge_polls (repo) {
        repo -> Text,
        due_at -> Timestamptz,
        trouble -> Nullable<Text>,
        trouble_until -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    agent_pauses (agent) {
        agent -> Text,
        reason -> Text,
        until -> Timestamptz,
    }
}

diesel::table! {
    tokens (name) {
        name -> Text,
        sha256 -> Bytea,
        scope -> Text,
        created_at -> Timestamptz,
        is_stacks_own -> Bool,
    }
}

diesel::table! {
    notes (id) {
        id -> Int8,
        repo -> Text,
        note -> Text,
        run_id -> Uuid,
        created_at -> Timestamptz,
    }
}

diesel::table! {
    sign_ins (sha256) {
        sha256 -> Bytea,
        kind -> Text,
        token -> Text,
        expires_at -> Timestamptz,
    }
}

diesel::table! {
    /// A view.
    waiting_deliveries (run_id) {
        run_id -> Uuid,
    }
}

diesel::table! {
    /// A view.
    jobs_on_offer (run_id, number) {
        run_id -> Uuid,
        number -> Int4,
        lane -> Text,
        resume_on -> Nullable<Uuid>,
        seen_at -> Timestamptz,
    }
}

diesel::allow_tables_to_appear_in_same_query!(sign_ins, tokens);
diesel::allow_tables_to_appear_in_same_query!(hosts, jobs);
diesel::allow_tables_to_appear_in_same_query!(events, plans, requests, runs);
