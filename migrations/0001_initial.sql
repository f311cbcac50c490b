-- Ids are 128 bits and are stored as uuid. A job id is a ULID with the same bits. The ids of job
-- sets and scheduling keys are digests of their content, so nobody has to look them up.
-- Columns of type bytea hold messages of proto/berth/storage.proto unless noted.

CREATE FUNCTION millis(moment timestamptz) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
  AS 'SELECT (date_part(''epoch'', moment) * 1000)::bigint';

-- One row. Every write locks it and checks the epoch first, so there is one writer at a time and
-- positions are issued in commit order.
CREATE TABLE leader (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  epoch bigint NOT NULL DEFAULT 0,
  expires_at timestamptz NOT NULL DEFAULT '-infinity',
  backend_pid integer NOT NULL DEFAULT 0,
  catalog_version bigint NOT NULL DEFAULT 0,
  next_event_position bigint NOT NULL DEFAULT 1,
  next_spec_pack bigint NOT NULL DEFAULT 1,
  -- Jobs from this pack on came in the last batch, so their first verdicts are not stored yet.
  first_unjudged_pack bigint NOT NULL DEFAULT 1
);
INSERT INTO leader DEFAULT VALUES;

CREATE TABLE queues (
  name text COLLATE "C" PRIMARY KEY,
  definition bytea NOT NULL -- berth.v1.QueueDefinition
);

CREATE TABLE retry_policies (
  name text COLLATE "C" PRIMARY KEY,
  definition bytea NOT NULL -- api.RetryPolicy
);

CREATE TABLE cordons (
  executor text NOT NULL,
  node text NOT NULL, -- Empty for the whole cluster.
  reason text NOT NULL,
  set_by text NOT NULL,
  PRIMARY KEY (executor, node)
);

-- The executor repository. A version changes only with its value, so a refresh reads no more than
-- what changed.
CREATE SEQUENCE executor_versions;

CREATE TABLE executors (
  name text COLLATE "C" PRIMARY KEY,
  shape bytea NOT NULL,
  shape_version bigint NOT NULL DEFAULT nextval('executor_versions')
);

CREATE TABLE executor_status (
  name text COLLATE "C" PRIMARY KEY REFERENCES executors ON DELETE CASCADE,
  last_heard timestamptz NOT NULL,
  conditions bytea NOT NULL,
  conditions_version bigint NOT NULL DEFAULT nextval('executor_versions')
);

CREATE TABLE scheduling_keys (
  id uuid PRIMARY KEY,
  definition bytea NOT NULL
);

CREATE TABLE job_sets (
  id uuid PRIMARY KEY,
  queue text NOT NULL,
  name text NOT NULL
);

-- Up to 64 specs of one request, compressed together. Spec n is item n % 64 of pack n / 64.
CREATE TABLE spec_packs (
  id bigint PRIMARY KEY,
  specs bytea NOT NULL
);

-- `state` holds the numbers of JobState in model/job.h. No index covers it, so most changes of
-- state touch no index; `live` changes once.
CREATE TABLE jobs (
  id uuid PRIMARY KEY,
  job_set uuid NOT NULL,
  key uuid NOT NULL,
  latest_run uuid,
  spec bigint NOT NULL,
  priority bigint NOT NULL,
  deadline_seconds bigint NOT NULL,
  submitted_at timestamptz NOT NULL,
  changed_at timestamptz,
  not_before timestamptz,
  gang_cardinality integer,
  failed_attempts integer NOT NULL DEFAULT 0,
  policy_retries integer NOT NULL DEFAULT 0,
  returns integer NOT NULL DEFAULT 0,
  state smallint NOT NULL DEFAULT 0,
  live boolean NOT NULL DEFAULT true,
  awaiting_verdict boolean NOT NULL DEFAULT false,
  fail_fast boolean NOT NULL,
  requeue_if_preempted boolean NOT NULL,
  queue text COLLATE "C" NOT NULL,
  owner text,
  client_id text COLLATE "C",
  external_uri text,
  gang_id text,
  gang_uniformity_label text,
  reason text,
  cancelled_by text
);
CREATE UNIQUE INDEX jobs_by_client_id ON jobs (client_id, queue) WHERE client_id IS NOT NULL;
CREATE INDEX jobs_by_set ON jobs (job_set, id);
CREATE INDEX jobs_live ON jobs (id) WHERE live;
-- A hash index, because a URI may be longer than a B-tree entry can be.
CREATE INDEX jobs_by_external_uri ON jobs USING hash (external_uri) WHERE external_uri IS NOT NULL;

-- `state` holds the numbers of RunState in model/run.h. The key gives the request.
CREATE TABLE runs (
  id uuid PRIMARY KEY,
  job uuid NOT NULL,
  key uuid NOT NULL,
  executor_instance bigint NOT NULL,
  leased_at timestamptz NOT NULL,
  pending_at timestamptz,
  started_at timestamptz,
  ended_at timestamptz,
  scheduled_priority integer NOT NULL,
  state smallint NOT NULL,
  executor text NOT NULL,
  node text NOT NULL,
  pool text NOT NULL,
  queue text NOT NULL,
  owner text,
  failure bytea, -- berth.v1.Failure
  ingress bytea
);
CREATE INDEX runs_by_job ON runs (job);

CREATE TABLE log_tails (
  run uuid PRIMARY KEY,
  tail bytea NOT NULL -- berth.v1.LogText, compressed
);

-- In cores, bytes or devices. The mean is total / samples.
CREATE TABLE run_usage (
  run uuid NOT NULL,
  resource text NOT NULL,
  samples bigint NOT NULL,
  total double precision NOT NULL,
  peak double precision NOT NULL,
  reported_at timestamptz NOT NULL,
  PRIMARY KEY (run, resource)
);

-- Each row packs what one batch did to one job set.
CREATE TABLE events (
  job_set uuid NOT NULL,
  position bigint NOT NULL,
  stored_at timestamptz NOT NULL DEFAULT now(),
  pack bytea NOT NULL,
  PRIMARY KEY (job_set, position)
);

-- These are compressed already.
ALTER TABLE executors ALTER shape SET STORAGE EXTERNAL;
ALTER TABLE executor_status ALTER conditions SET STORAGE EXTERNAL;
ALTER TABLE spec_packs ALTER specs SET STORAGE EXTERNAL;
ALTER TABLE log_tails ALTER tail SET STORAGE EXTERNAL;
ALTER TABLE events ALTER pack SET STORAGE EXTERNAL;

INSERT INTO schema_migrations (version, oldest_reader) VALUES (1, 1);
