import { Page } from "../../parts/layout";
import { Choice } from "../../parts/small";
import { navigate, useFields } from "../../router";
import { FACETS, FilterForm, FIRST_PAGE, StateChips } from "./filter";
import { JobGroups } from "./groups";
import { JobList } from "./list";

export function Jobs(): JSX.Element {
  const [fields, hrefOf] = useFields();
  const grouping = FACETS.find(([name]) => name === fields.by);
  const groupBy = (
    <Choice
      label="Group by"
      value={grouping?.[0]}
      options={[["", "Nothing"], ...FACETS.map(([name, label]): [string, string] => [name, label])]}
      onChoose={(by) => navigate(hrefOf({ by, ...FIRST_PAGE }))}
    />
  );
  return (
    <Page title="Jobs" tools={groupBy}>
      <FilterForm />
      <StateChips />
      {grouping ? <JobGroups by={grouping[0]} label={grouping[1]} /> : <JobList />}
    </Page>
  );
}
