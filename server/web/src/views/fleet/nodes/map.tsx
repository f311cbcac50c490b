import type { NodeGroup } from "../../../api/fleet";
import { count, number, percent } from "../../../format";
import { Bar, Legend } from "../../../parts/charts";
import { navigate, nodeHref } from "../../../router";

const SHADES = {
  full: "95% or more",
  high: "Half or more",
  low: "Under half",
  empty: "Empty",
  closed: "Takes no work",
};

export const MapLegend = (): JSX.Element => (
  <Legend
    keys={Object.fromEntries(
      Object.entries(SHADES).map(([shade, words]) => [`shade-${shade}`, words]),
    )}
  />
);

/** For more nodes than squares could show. */
function ShadeBar({ group: { nodes = 0, nodesByShade } }: { group: NodeGroup }): JSX.Element {
  const parts = Object.entries(SHADES)
    .map(([shade, words]) => ({ shade, words, size: nodesByShade[shade] ?? 0 }))
    .filter(({ size }) => size > 0);
  let to = 0;
  const stretches = parts.map(({ shade, size }) => ({
    kind: `shade-${shade}`,
    from: to,
    to: (to += size / nodes),
  }));
  return (
    <div className="resource">
      <Bar stretches={stretches} />
      <small>{parts.map(({ words, size }) => `${words}: ${number(size)}`).join(" · ")}</small>
    </div>
  );
}

/** A square for each node. The list of nodes has the same for the keyboard. */
export function NodeMap({ group }: { group: NodeGroup }): JSX.Element {
  if (!group.squares) return <ShadeBar group={group} />;
  return (
    <div className="squares" aria-hidden>
      {group.squares.map(({ cluster, name, shade, fill, runs }) => (
        <span
          key={`${cluster}/${name}`}
          className={`shade-${shade}`}
          title={`${cluster}/${name}: ${percent(fill)} full, ${count(runs, "run")}`}
          onClick={() => navigate(nodeHref(cluster, name))}
        />
      ))}
    </div>
  );
}
