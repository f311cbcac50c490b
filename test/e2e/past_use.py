"""Gives a site a past: sums of hours such as the server keeps of runs that have been deleted."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from harness import Postgres


@dataclass(frozen=True)
class Use:
    """Runs that held this much for the whole of one hour."""

    hour: datetime
    queue: str
    user: str
    pool: str
    gpus: float
    idle_gpus: float
    cpus: float
    memory_gib: float


def store_past_use(postgres: Postgres, database: str, uses: Iterable[Use]) -> None:
    def text(value: object) -> str:
        return "'" + str(value).replace("'", "''") + "'"

    rows = [
        f"({', '.join(map(text, (use.hour, use.queue, use.user, use.pool, resource)))},"
        f" {amount * 3600}, {idle * 3600}, {int(resource == 'pods')})"
        for use in uses
        for resource, amount, idle in (
            ("pods", 1000, 0),
            ("cpu", use.cpus * 1000, 0),
            ("memory", use.memory_gib * 2**30, 0),
            ("nvidia.com/gpu", use.gpus * 1000, use.idle_gpus * 1000),
        )
    ]
    # In parts, since a statement travels as one argument of psql.
    for first in range(0, len(rows), 500):
        for table, unit in (("hourly_use", "hour"), ("daily_use", "day")):
            postgres.sql(
                database,
                f"""INSERT INTO {table}
                SELECT date_trunc('{unit}', at, 'UTC'), gen_random_uuid(), at,
                    at + interval '1 hour', amount, idle, runs, 0, queue, owner, pool, '', resource
                FROM (VALUES {", ".join(rows[first : first + 500])})
                    AS given (hour, queue, owner, pool, resource, amount, idle, runs),
                    LATERAL (SELECT hour::timestamptz AS at) AS parsed""",
            )
