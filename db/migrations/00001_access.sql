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
