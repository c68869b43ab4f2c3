-- +goose Up

CREATE TABLE orgs (
    id             text PRIMARY KEY,
    name           text NOT NULL,
    retention_days integer NOT NULL DEFAULT 0
);
INSERT INTO orgs (id, name) VALUES ('default', 'Default');

-- Facts about the installation, such as the fingerprint of its secret key.
CREATE TABLE settings (name text PRIMARY KEY, value text NOT NULL);

CREATE TABLE users (
    id            text PRIMARY KEY,
    org_id        text NOT NULL REFERENCES orgs,
    email         text NOT NULL UNIQUE,
    role          text NOT NULL,
    password_hash text NOT NULL,
    created_at    timestamptz NOT NULL
);

CREATE TABLE sign_ins (
    hash       bytea PRIMARY KEY,
    user_id    text NOT NULL REFERENCES users ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

-- One-time links: the first operator's, invitations, and password resets (which name a user).
CREATE TABLE invitations (
    hash       bytea PRIMARY KEY,
    org_id     text NOT NULL REFERENCES orgs,
    email      text NOT NULL,
    role       text NOT NULL,
    user_id    text REFERENCES users ON DELETE CASCADE,
    invited_by text NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE sign_in_attempts (
    subject  text PRIMARY KEY,
    attempts integer NOT NULL,
    until    timestamptz NOT NULL
);

CREATE TABLE tokens (
    id           text PRIMARY KEY,
    org_id       text NOT NULL REFERENCES orgs,
    hash         bytea NOT NULL UNIQUE,
    name         text NOT NULL,
    role         text NOT NULL,
    created_at   timestamptz NOT NULL,
    last_used_at timestamptz
);

CREATE TABLE audit_log (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    org_id  text NOT NULL,
    at      timestamptz NOT NULL,
    actor   text NOT NULL,
    action  text NOT NULL,
    subject text NOT NULL,
    detail  text NOT NULL
);
CREATE INDEX ON audit_log (org_id, id);
CREATE INDEX ON audit_log (action, id);
CREATE INDEX ON audit_log (actor, id);

-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit log is append-only';
END $$;
-- +goose StatementEnd
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log EXECUTE FUNCTION refuse_change();

CREATE TABLE agents (
    key       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    org_id    text NOT NULL REFERENCES orgs,
    id        text NOT NULL,
    name      text NOT NULL,
    team      text NOT NULL,
    work_type text NOT NULL,
    config    json NOT NULL DEFAULT '{}',
    sample    boolean NOT NULL DEFAULT false,
    UNIQUE (id, org_id)
);
CREATE INDEX ON agents (name, org_id);
CREATE INDEX ON agents (team);

-- The two windows of the fixed rule, rewritten with every change to an agent's runs.
CREATE TABLE standings (
    agent_key   bigint PRIMARY KEY,
    recent_mean double precision,
    prior_mean  double precision,
    last_run_at timestamptz
) WITH (fillfactor = 50);

-- The agents whose fixed-rule alert has been sent and has not cleared since.
CREATE TABLE rule_alerts (agent_key bigint PRIMARY KEY REFERENCES agents ON DELETE CASCADE);

CREATE TABLE datasets (
    key        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    org_id     text NOT NULL REFERENCES orgs,
    id         text NOT NULL,
    name       text NOT NULL,
    version    text NOT NULL DEFAULT '',
    case_count integer NOT NULL DEFAULT 0,
    must_pass  json NOT NULL DEFAULT '[]',
    sample     boolean NOT NULL DEFAULT false,
    UNIQUE (id, org_id)
);

CREATE TABLE dataset_versions (
    dataset_key bigint REFERENCES datasets ON DELETE CASCADE,
    version     text,
    case_count  integer NOT NULL,
    created_at  timestamptz NOT NULL,
    content     json NOT NULL,
    PRIMARY KEY (dataset_key, version)
);

-- A run and the tables below it have no foreign keys: one write path keeps them whole,
-- and a check per row would be a large share of the cost of recording.
CREATE TABLE runs (
    key             bigint PRIMARY KEY, -- the creation time in microseconds
    org_id          text NOT NULL,
    id              text COLLATE "C" NOT NULL,
    source          text NOT NULL,
    status          text NOT NULL,
    name            text NOT NULL,
    dataset_key     bigint NOT NULL,
    dataset_version text NOT NULL,
    labels          json,
    started_at      timestamptz NOT NULL,
    finished_at     timestamptz,
    cost_usd        double precision,
    untracked       boolean NOT NULL,
    sample          boolean NOT NULL,
    keep_until      timestamptz,
    replay_of       text NOT NULL,
    digest          bytea,
    info            json,
    UNIQUE (id, org_id)
);
CREATE INDEX ON runs (org_id, key);
CREATE INDEX ON runs (status, key) WHERE status <> 'succeeded';
CREATE INDEX ON runs (replay_of) WHERE replay_of <> '';
CREATE INDEX ON runs (org_id) WHERE sample;

-- One narrow row per run and agent, for lists and series. Keys are 0 for "none".
CREATE TABLE parts (
    run_key       bigint,
    seq           integer,
    org_id        text NOT NULL,
    agent_key     bigint NOT NULL,
    dataset_key   bigint NOT NULL,
    started_at    timestamptz NOT NULL,
    score         double precision, -- set only for a point of the series
    verdict       text NOT NULL,
    tracked       boolean NOT NULL,
    counted       boolean NOT NULL, -- tracked, and passed, failed or errored: what trends are made of
    awaits_review boolean NOT NULL,
    on_branch     boolean NOT NULL,
    latency_ms    double precision,
    graders       json NOT NULL,
    PRIMARY KEY (run_key, seq)
);
-- With counted in each index, a trend never has to step over a backlog of pending or untracked runs.
CREATE INDEX ON parts (counted, started_at, run_key, seq) INCLUDE (score, verdict);
CREATE INDEX ON parts (org_id, counted, started_at, run_key, seq) INCLUDE (score, verdict);
CREATE INDEX ON parts (agent_key, counted, started_at, run_key, seq) INCLUDE (score, verdict);
CREATE INDEX ON parts (agent_key, dataset_key, counted, started_at, run_key, seq) INCLUDE (score, verdict);

-- Each pair of an agent and a dataset that has had a run.
CREATE TABLE series (agent_key bigint, dataset_key bigint, PRIMARY KEY (agent_key, dataset_key));
CREATE INDEX ON series (dataset_key);

-- The parts that have a label, verdict or unusual state, in time order: within an org, and within a series.
CREATE TABLE terms (
    hash        bigint, -- of the org and the term
    started_at  timestamptz,
    run_key     bigint,
    agent_key   bigint NOT NULL,
    dataset_key bigint NOT NULL,
    seq         integer,
    PRIMARY KEY (hash, started_at, run_key, seq)
);
CREATE INDEX ON terms (hash, agent_key, dataset_key, started_at, run_key, seq);

CREATE TABLE results (
    run_key   bigint,
    seq       integer,
    part      integer NOT NULL,
    item      integer NOT NULL,
    trial     integer NOT NULL,
    measure   integer NOT NULL,
    score     double precision,
    status    text NOT NULL,
    case_id   text COLLATE "C" NOT NULL,
    grader    text COLLATE "C" NOT NULL,
    reasoning text NOT NULL,
    detail    json,
    review    json,
    PRIMARY KEY (run_key, seq)
);
CREATE INDEX ON results (run_key) WHERE review IS NOT NULL AND score IS NOT NULL;

CREATE TABLE items (
    run_key bigint,
    seq     integer,
    content json NOT NULL,
    PRIMARY KEY (run_key, seq)
);

-- What a queued run needs to start, sealed. It goes when the run has read it.
CREATE TABLE run_inputs (run_key bigint PRIMARY KEY, sealed bytea NOT NULL);
ALTER TABLE run_inputs ALTER sealed SET STORAGE EXTERNAL;

-- Sums per UTC day, written with each run: per agent and dataset, and with both keys -1 per org.
-- A row with by_grader false counts runs, and their results in results_*; otherwise one grader's results.
CREATE TABLE rollups (
    agent_key      bigint,
    by_grader      boolean,
    day            timestamptz,
    dataset_key    bigint,
    org_id         text COLLATE "C",
    grader         text COLLATE "C",
    passed         integer NOT NULL,
    failed         integer NOT NULL,
    errored        integer NOT NULL,
    score_sum      double precision NOT NULL,
    results_passed integer NOT NULL,
    results_judged integer NOT NULL,
    cost_sum       double precision NOT NULL,
    cost_count     integer NOT NULL,
    latency_sum    double precision NOT NULL,
    latency_count  integer NOT NULL,
    PRIMARY KEY (agent_key, by_grader, day, dataset_key, org_id, grader)
) WITH (fillfactor = 80);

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

-- The live_ tables are a buffer, left out of backups.
CREATE TABLE live_usage (org_id text PRIMARY KEY, bytes bigint NOT NULL);

-- A session's id is its name, with a suffix when another service has taken that.
CREATE TABLE live_names (
    org_id  text,
    service text,
    name    text,
    id      text NOT NULL,
    PRIMARY KEY (org_id, service, name),
    UNIQUE (org_id, id)
);

CREATE TABLE live_traces (
    org_id     text COLLATE "C",
    trace_id   text COLLATE "C",
    session_id text COLLATE "C" NOT NULL,
    rank       integer NOT NULL,
    spans      integer NOT NULL,
    logs       integer NOT NULL,
    bytes      bigint NOT NULL,
    started_at timestamptz NOT NULL,
    last_at    timestamptz NOT NULL,
    root_at    timestamptz,
    resource   json NOT NULL,
    PRIMARY KEY (trace_id, org_id)
);
CREATE INDEX ON live_traces (session_id);
CREATE INDEX ON live_traces (org_id, last_at);

-- The records of one trace that came in one request, compressed, with their 8-byte identities.
CREATE TABLE live_chunks (
    org_id   text COLLATE "C" NOT NULL,
    trace_id text COLLATE "C" NOT NULL,
    seq      integer NOT NULL,
    ids      bytea NOT NULL,
    data     bytea NOT NULL,
    PRIMARY KEY (org_id, trace_id, seq)
) WITH (toast_tuple_target = 8160);
ALTER TABLE live_chunks ALTER data SET STORAGE EXTERNAL, ALTER ids SET STORAGE EXTERNAL;
