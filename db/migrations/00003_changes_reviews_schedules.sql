-- +goose Up

-- Series that change detection has yet to look at, from the earliest run that changed.
CREATE TABLE stale_series (
    org_id      text NOT NULL,
    agent_key   bigint NOT NULL,
    dataset_key bigint NOT NULL,
    since       timestamptz NOT NULL,
    marked      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX ON stale_series (agent_key, dataset_key);

CREATE TABLE changes (
    id                 bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    org_id             text NOT NULL,
    agent_key          bigint NOT NULL REFERENCES agents ON DELETE CASCADE,
    dataset_key        bigint NOT NULL,
    run_id             text NOT NULL,
    last_before_run_id text NOT NULL,
    started_at         timestamptz NOT NULL,
    detected_at_run_id text NOT NULL,
    detected_at        timestamptz NOT NULL,
    detected_key       bigint NOT NULL,
    segment_at         timestamptz NOT NULL,
    segment_key        bigint NOT NULL,
    direction          text NOT NULL,
    before             double precision NOT NULL,
    after              double precision NOT NULL,
    labels_changed     json NOT NULL,
    cases              json NOT NULL,
    measure_changed    boolean NOT NULL,
    acknowledged_by    text NOT NULL DEFAULT '',
    recovered_at       timestamptz
);
CREATE INDEX ON changes (agent_key, dataset_key, detected_at);
CREATE INDEX ON changes (agent_key, started_at, id);
CREATE INDEX ON changes (started_at) WHERE direction = 'drop' AND NOT measure_changed AND recovered_at IS NULL AND acknowledged_by = '';

CREATE TABLE baselines (
    agent_key   bigint REFERENCES agents ON DELETE CASCADE,
    dataset_key bigint,
    run_key     bigint NOT NULL,
    PRIMARY KEY (agent_key, dataset_key)
);

-- The results that wait for a person. Derived from results by the write path.
CREATE TABLE review_queue (
    run_key      bigint,
    seq          integer,
    id           text NOT NULL,
    org_id       text NOT NULL,
    requested_at timestamptz NOT NULL,
    places       integer NOT NULL,
    reviewed_by  text[] NOT NULL,
    PRIMARY KEY (run_key, seq)
);
CREATE INDEX ON review_queue (id);
CREATE INDEX ON review_queue (requested_at, run_key, seq);
CREATE INDEX ON review_queue (org_id, requested_at, run_key, seq);

-- Who has an item open, or has skipped it.
CREATE TABLE review_holds (
    queue_id text,
    reviewer text,
    skipped  boolean NOT NULL,
    until    timestamptz NOT NULL,
    PRIMARY KEY (queue_id, reviewer)
);
CREATE INDEX ON review_holds (reviewer);

CREATE TABLE teams (
    org_id     text REFERENCES orgs,
    name       text,
    target     json,
    graders    json NOT NULL,
    credential bytea,
    PRIMARY KEY (org_id, name)
);

CREATE TABLE schedules (
    id             text PRIMARY KEY,
    org_id         text NOT NULL REFERENCES orgs,
    name           text NOT NULL,
    team           text NOT NULL,
    request        text NOT NULL,
    dataset_id     text NOT NULL,
    trials         integer NOT NULL,
    interval_hours double precision NOT NULL,
    next_run_at    timestamptz NOT NULL,
    enabled        boolean NOT NULL,
    created_at     timestamptz NOT NULL,
    last_eval_id   text,
    problem        text NOT NULL,
    sample         boolean NOT NULL
);
CREATE INDEX ON schedules (next_run_at) WHERE enabled;

CREATE TABLE channels (
    id       text PRIMARY KEY,
    org_id   text NOT NULL REFERENCES orgs,
    name     text NOT NULL,
    kind     text NOT NULL,
    origin   text NOT NULL,
    team     text NOT NULL,
    agent_id text NOT NULL,
    events   json NOT NULL,
    sealed   bytea NOT NULL
);

CREATE TABLE deliveries (
    id         text PRIMARY KEY,
    org_id     text NOT NULL,
    channel_id text NOT NULL REFERENCES channels ON DELETE CASCADE,
    event_key  text NOT NULL,
    event      json NOT NULL,
    state      text NOT NULL DEFAULT 'pending',
    attempts   integer NOT NULL DEFAULT 0,
    last_error text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL,
    UNIQUE (channel_id, event_key)
);
CREATE INDEX ON deliveries (created_at);
