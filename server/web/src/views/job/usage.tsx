import { getUsage, type Usage } from "../../api/jobs";
import { percent } from "../../format";
import { useLive } from "../../live";
import { Bar, Legend } from "../../parts/charts";
import { Card, Empty, Loaded } from "../../parts/layout";
import { amount, labelOf, mainResources } from "../../resources";

function ResourceUse({ name, use }: { name: string; use: Usage[string] }): JSX.Element {
  const { requested = 0, mean = 0, peak = 0 } = use;
  const scale = Math.max(requested, peak);
  return (
    <div className="resource fill">
      <span className="figures">
        <strong>{labelOf(name)}</strong>
        <span>
          mean {amount(name, mean)}, peak {amount(name, peak)}, of {amount(name, requested)}
        </span>
        <span className="percent">{requested > 0 && percent(mean / requested)}</span>
      </span>
      <Bar
        stretches={[
          { kind: "allocated", to: peak / scale },
          { kind: "used", to: mean / scale },
        ]}
        mark={requested / scale}
      />
    </div>
  );
}

export function JobUsage({ jobId }: { jobId: string }): JSX.Element {
  const legend = <Legend keys={{ used: "Mean", allocated: "Peak", mark: "Request" }} />;
  return (
    <Card title="Usage" aside={legend}>
      <Loaded live={useLive(() => getUsage(jobId), jobId)}>
        {(usage) =>
          Object.keys(usage).length === 0 ? (
            <Empty title="Nothing measured">An executor reports use while a job runs.</Empty>
          ) : (
            mainResources(Object.keys(usage)).map((name) => (
              <ResourceUse key={name} name={name} use={usage[name] ?? {}} />
            ))
          )
        }
      </Loaded>
    </Card>
  );
}
