import "./jobs.css";

import { countJobs } from "../../api/jobs";
import { useLive } from "../../live";
import { Page } from "../../parts/layout";
import { Choice } from "../../parts/small";
import { useFields } from "../../router";
import { FACETS, FilterForm, filterOf, FIRST_PAGE, StateChips, useFiltering } from "./filter";
import { JobGroups } from "./groups";
import { JobList } from "./list";

export function Jobs(): JSX.Element {
  const [fields, hrefOf] = useFields();
  const { form, apply } = useFiltering();
  const counts = useLive(
    () => countJobs({ ...filterOf(fields), states: [] }),
    hrefOf({ ...FIRST_PAGE, state: undefined, by: undefined }),
  );
  const grouping = FACETS.find(([name]) => name === fields.by);
  const groupBy = (
    <Choice
      label="Group by"
      value={grouping?.[0]}
      options={[["", "Nothing"], ...FACETS.map(([name, label]): [string, string] => [name, label])]}
      onChoose={(by) => apply({ by })}
    />
  );
  return (
    <Page title="Jobs" tools={groupBy}>
      <FilterForm form={form} apply={apply} />
      <StateChips counts={counts.value} apply={apply} />
      {grouping ? <JobGroups by={grouping[0]} label={grouping[1]} /> : <JobList counts={counts} />}
    </Page>
  );
}
