-- Names, arrays, dependencies and holds.

-- An earlier leader must commit nothing meanwhile. This comes first, since a commit takes it first.
LOCK TABLE leader IN EXCLUSIVE MODE;

-- A task has its array's name and labels, so its own stay empty.
ALTER TABLE jobs
  ADD name text COLLATE "C",
  ADD labels text, -- ",KEY=VALUE,KEY=VALUE,"
  ADD array_id uuid,
  ADD array_index bigint,
  ADD held boolean NOT NULL DEFAULT false,
  ADD promotion bigint NOT NULL DEFAULT 0, -- Higher goes first, ahead of any priority.
  ADD retries_left integer NOT NULL DEFAULT 0,
  ADD limit_requeues_left integer NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_name ON jobs (name, id) WHERE name IS NOT NULL;
CREATE INDEX jobs_by_gang ON jobs (gang_id, id) WHERE gang_id IS NOT NULL;

-- The ids of an array's tasks follow its own. They get their rows in `jobs` a batch at a time, in
-- packs that have no row in spec_packs.
CREATE TABLE arrays (
  id uuid PRIMARY KEY,
  last_task uuid NOT NULL,
  job_set uuid NOT NULL,
  ended_at timestamptz,
  throttle bigint NOT NULL,
  tasks integer NOT NULL,
  stored_tasks integer NOT NULL,
  has_failure boolean NOT NULL DEFAULT false, -- A task has ended without succeeding.
  queue text COLLATE "C" NOT NULL,
  owner text,
  name text COLLATE "C",
  labels text,
  indices text NOT NULL,
  template bytea NOT NULL,
  spec bytea NOT NULL -- A SpecPack of one item.
);
CREATE INDEX arrays_by_name ON arrays (name, id) WHERE name IS NOT NULL;
CREATE INDEX arrays_live ON arrays (id) WHERE ended_at IS NULL;
ALTER TABLE job_packs ADD array_id uuid;

-- What a job or an array depends on. Nothing here changes as parents end: their own rows say how
-- they did, and retention keeps those from first_parent to last_parent while `pending` holds.
CREATE TABLE conditions (
  id uuid PRIMARY KEY,
  first_parent uuid,
  last_parent uuid,
  pending boolean NOT NULL DEFAULT true,
  definition bytea NOT NULL
);
CREATE INDEX conditions_by_parent ON conditions (last_parent);
CREATE INDEX conditions_pending ON conditions (first_parent) WHERE pending;

ALTER TABLE arrays ALTER spec SET STORAGE EXTERNAL;
ALTER TABLE conditions ALTER definition SET STORAGE EXTERNAL;

-- An earlier program would start held jobs, and those whose parents have not ended.
INSERT INTO schema_migrations (version, oldest_reader) VALUES (4, 4);
