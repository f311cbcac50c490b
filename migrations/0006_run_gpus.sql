-- The node's GPUs that a run has, by index, as in 0,3. Null for a run without any, and for an
-- earlier run, which has whole ones.
ALTER TABLE runs ADD gpus text;

-- An earlier program would overlook topology, spreading and GPU memory in scheduling keys, and
-- would not know which runs share a GPU.
INSERT INTO schema_migrations (version, oldest_reader) VALUES (6, 6);
