-- The nodes that are or were sick, so that a new leader does not trust them at once.
CREATE TABLE node_health (
  executor text NOT NULL,
  node text NOT NULL,
  stage integer NOT NULL, -- HealthRecord::Stage in model/health_record.h.
  stage_began timestamptz,
  pause_millis bigint NOT NULL,
  failures integer NOT NULL,
  overlooked text NOT NULL, -- Types of conditions, separated by commas.
  PRIMARY KEY (executor, node)
);

INSERT INTO schema_migrations (version, oldest_reader) VALUES (8, 7);
