-- How the other replicas reach the leader. It counts only while its epoch is the leader's.
CREATE TABLE leader_contact (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  epoch bigint NOT NULL DEFAULT -1,
  address text NOT NULL DEFAULT '',
  executor_address text NOT NULL DEFAULT '',
  -- Shows that a call comes from a replica. It grants no right: callers still sign in.
  secret text NOT NULL DEFAULT '',
  certificate text NOT NULL DEFAULT '' -- PEM. Empty without TLS.
);
INSERT INTO leader_contact DEFAULT VALUES;

INSERT INTO schema_migrations (version, oldest_reader) VALUES (2, 1);
