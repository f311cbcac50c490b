-- Makes a job cheaper to store and to change, and lets history be deleted.

-- A program that does not know job_packs must not write again, even if it is running now. Each of
-- its commits names this column.
ALTER TABLE leader RENAME next_spec_pack TO next_pack;

-- The jobs of one spec pack. They have one job set and consecutive ids, so this table finds the
-- jobs of a set, of a queue or that are live, with a 64th of the entries that indexes on `jobs`
-- would need.
CREATE TABLE job_packs (
  id bigint PRIMARY KEY,
  job_set uuid NOT NULL,
  first_job uuid NOT NULL,
  last_job uuid NOT NULL,
  first_event bigint NOT NULL, -- No event of its jobs has a lower position.
  ended_at timestamptz, -- When the last of its jobs ended.
  live_jobs integer NOT NULL,
  has_client_ids boolean NOT NULL,
  queue text COLLATE "C" NOT NULL
) WITH (fillfactor = 50);

INSERT INTO job_packs
SELECT spec / 64, job_set, min(id::text COLLATE "C")::uuid, max(id::text COLLATE "C")::uuid,
       0, CASE WHEN NOT bool_or(live) THEN max(coalesce(changed_at, submitted_at)) END,
       count(*) FILTER (WHERE live), count(client_id) > 0, queue
FROM jobs GROUP BY spec / 64, job_set, queue;

CREATE INDEX job_packs_by_set ON job_packs (job_set, first_job);
CREATE INDEX job_packs_by_queue ON job_packs (queue, first_job);
CREATE INDEX job_packs_live ON job_packs (first_job) WHERE ended_at IS NULL;
CREATE INDEX job_packs_live_by_set ON job_packs (job_set, first_event) WHERE ended_at IS NULL;
CREATE INDEX job_packs_ended ON job_packs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX job_packs_with_client_ids ON job_packs (ended_at)
  WHERE ended_at IS NOT NULL AND has_client_ids;

-- No index now covers a column that changes. With room on its page for the next version of every
-- row, a change of state touches no index.
DROP INDEX jobs_by_set, jobs_live;
ALTER TABLE jobs SET (fillfactor = 45);
ALTER TABLE runs SET (fillfactor = 45);

-- No job of a later pack has the key.
ALTER TABLE scheduling_keys ADD last_pack bigint NOT NULL DEFAULT 0;
UPDATE scheduling_keys SET last_pack = (SELECT next_pack FROM leader);
CREATE INDEX scheduling_keys_by_use ON scheduling_keys (last_pack);

ALTER TABLE log_tails ADD stored_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX log_tails_by_age ON log_tails (stored_at);
CREATE INDEX events_by_age ON events (position);

INSERT INTO schema_migrations (version, oldest_reader) VALUES (3, 3);
