-- +goose Up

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
    -- Copies from the run, so that a chart need not look up a run for each of its points.
    run_id        text NOT NULL,
    run_name      text NOT NULL,
    run_cost_usd  double precision,
    run_ended_at  timestamptz,
    PRIMARY KEY (run_key, seq)
);
-- With counted in each index, a trend never has to step over a backlog of pending or untracked runs.
-- The first and last spell it their own way, so that a query fits only the index meant for it. Statistics that miss
-- a new agent or backlog would otherwise send its query down a wider index, through everybody's rows.
CREATE INDEX ON parts ((counted::int4), started_at, run_key, seq) INCLUDE (counted, score, verdict);
CREATE INDEX ON parts (org_id, counted, started_at, run_key, seq) INCLUDE (score, verdict);
CREATE INDEX ON parts (agent_key, counted, started_at, run_key, seq) INCLUDE (score, verdict);
CREATE INDEX ON parts (agent_key, dataset_key, (NOT counted), started_at, run_key, seq) INCLUDE (counted, score, verdict);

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
