-- The leader deletes a window once it is over.
CREATE TABLE maintenance_windows (
  name text PRIMARY KEY,
  definition bytea NOT NULL -- A berth.v1.Window.
);

-- An earlier program would start jobs in the way of the windows.
INSERT INTO schema_migrations (version, oldest_reader) VALUES (7, 7);
