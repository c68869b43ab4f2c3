-- +goose Up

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
