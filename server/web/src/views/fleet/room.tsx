// How much of a resource is allocated and how much is free.

import type { ClusterNode, PoolResource, Room } from "../../api/fleet";
import { percent } from "../../format";
import { Bar } from "../../parts/charts";
import type { Column } from "../../parts/table";
import { amount, labelOf, mainResources, parseQuantity } from "../../resources";

export const FILL_LEGEND = {
  allocated: "Allocated",
  "room-free": "Free",
  "room-reserved": "Free, but reserved",
  unavailable: "Closed, or held by other pods",
};

export const figuresIn = (
  room: Room,
  resource: string,
): Required<Omit<PoolResource, "used" | "measured">> => ({
  capacity: parseQuantity(room.capacity?.[resource]),
  allocated: parseQuantity(room.allocated?.[resource]),
  free: parseQuantity(room.free?.[resource]),
  reserved: parseQuantity(room.reserved?.[resource]),
});

export const roomOf = (node: ClusterNode): Room => ({ ...node, capacity: node.allocatable });

export const resourcesIn = (rooms: Room[]): string[] =>
  mainResources(rooms.flatMap((room) => Object.keys(room.capacity ?? {})));

export function Fill(
  props: PoolResource & { resource: string; isLabelled?: boolean },
): JSX.Element | null {
  const { resource, capacity = 0, allocated = 0, free = 0, reserved = 0, used = 0 } = props;
  if (capacity === 0) return null;
  const freeEnds = (allocated + free) / capacity;
  return (
    <span className="fill">
      <span className="figures">
        {props.isLabelled && <strong>{labelOf(resource)}</strong>}
        <span>
          {amount(resource, allocated)} of {amount(resource, capacity)}
        </span>
        {props.isLabelled && <span className="quiet">{percent(allocated / capacity)}</span>}
        <span className={free > 0 ? "free-figure" : "free-figure quiet"}>
          {amount(resource, free)} free
        </span>
      </span>
      <Bar
        stretches={[
          { kind: "unavailable", from: freeEnds, to: 1 },
          { kind: "room-reserved", to: (allocated + reserved) / capacity },
          { kind: "allocated", to: allocated / capacity },
          { kind: "used", to: used / capacity },
        ]}
      />
      {reserved > 0 && <small>{amount(resource, reserved)} of the free reserved</small>}
    </span>
  );
}

export const fillColumns = <Row,>(resources: string[], roomIn: (row: Row) => Room): Column<Row>[] =>
  resources.map((resource) => ({
    title: labelOf(resource),
    kind: "chart",
    cell: (row) => <Fill resource={resource} {...figuresIn(roomIn(row), resource)} />,
  }));

export const NO_WORK = "This pool gets no work, since scheduling.pools does not list it.";
