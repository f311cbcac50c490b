-- Lets jobs be filtered and grouped by pool, cluster and node without a join to `runs`, which costs
-- four times what reading them does.

-- An earlier leader must commit nothing meanwhile. This comes first, since a commit takes it first.
LOCK TABLE leader IN EXCLUSIVE MODE;

-- A cluster's part of a pool, with `node` empty, or a node, with `pool` empty.
CREATE TABLE places (
  id serial PRIMARY KEY,
  -- No job was leased to it over a day later.
  used_at timestamptz NOT NULL DEFAULT now(),
  node text NOT NULL,
  executor text NOT NULL,
  pool text NOT NULL,
  UNIQUE (node, executor, pool)
);

INSERT INTO places (node, executor, pool)
SELECT '', executor, pool FROM runs GROUP BY executor, pool
UNION SELECT node, executor, '' FROM runs GROUP BY node, executor ORDER BY 2, 1;

-- Those of the latest run. Numbers keep a row narrow enough for its next version to fit its page.
ALTER TABLE jobs ADD pool_place integer, ADD node_place integer;

UPDATE jobs j SET pool_place = p.id, node_place = n.id
FROM runs r
JOIN places p ON (p.node, p.executor, p.pool) = ('', r.executor, r.pool)
JOIN places n ON (n.node, n.executor, n.pool) = (r.node, r.executor, '')
WHERE r.id = j.latest_run;

-- An earlier program would lease a job and leave its places as they were.
INSERT INTO schema_migrations (version, oldest_reader) VALUES (9, 9);
