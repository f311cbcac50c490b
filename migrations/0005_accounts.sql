-- Accounts of what runs have held. Retention leaves the sums alone.

-- An earlier leader must commit nothing meanwhile. This comes first, since a commit takes it first.
LOCK TABLE leader IN EXCLUSIVE MODE;

-- The queues that have a parent. A deleted queue keeps its row, so that its hours stay its parent's.
CREATE TABLE queue_parents (
  name text COLLATE "C" PRIMARY KEY,
  parent text COLLATE "C" NOT NULL
);
CREATE INDEX queue_parents_by_parent ON queue_parents (parent);

-- Runs that have started and ended, and are not in the sums yet. The leader adds them within seconds.
CREATE TABLE unsummed_runs (
  id bigserial PRIMARY KEY,
  stored_at timestamptz NOT NULL DEFAULT now(),
  -- One for each run, and one for each whole hour of it.
  weight bigint NOT NULL,
  runs uuid[] NOT NULL
);

INSERT INTO unsummed_runs (weight, runs)
SELECT sum(weight), array_agg(id)
FROM (SELECT id, weight, sum(weight) OVER (ORDER BY id) / 2000 AS part
      FROM (SELECT id, 1 + (millis(ended_at) - millis(started_at)) / 3600000 AS weight FROM runs
            WHERE started_at IS NOT NULL AND ended_at IS NOT NULL) ended) parts
GROUP BY part ORDER BY part;

-- What one user's runs held of one resource in the hour from `start`. Each run holds one of the
-- resource `pods`, whose rows alone count runs.
CREATE TABLE hourly_use (
  start timestamptz NOT NULL,
  id uuid NOT NULL, -- A digest of the five texts.
  first_at timestamptz NOT NULL,
  last_at timestamptz NOT NULL,
  -- In bytes for memory, storage and huge pages, and in thousandths for all else.
  amount_seconds double precision NOT NULL,
  idle_seconds double precision NOT NULL,
  -- Runs that were their jobs' first in the pool, and runs that had started before `start`.
  first_runs bigint NOT NULL,
  carried_runs bigint NOT NULL,
  queue text COLLATE "C" NOT NULL,
  owner text COLLATE "C" NOT NULL,
  pool text COLLATE "C" NOT NULL,
  labels text COLLATE "C" NOT NULL, -- As in `jobs`.
  resource text COLLATE "C" NOT NULL,
  PRIMARY KEY (start, id)
);

-- The same for days in UTC, with `labels` empty.
CREATE TABLE daily_use (LIKE hourly_use INCLUDING ALL);

-- An earlier program would keep no accounts, and would ignore parents, guarantees and budgets.
INSERT INTO schema_migrations (version, oldest_reader) VALUES (5, 5);
