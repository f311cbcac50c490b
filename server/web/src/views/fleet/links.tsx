import { Name } from "../../parts/small";
import { jobHref, Link } from "../../router";

/** Domains as the field of that name spells them: "-" stands for a missing label. */
export const domainField = (values: string[]): string =>
  values.map((value) => value || "-").join("/");

export const JobLink = ({ id }: { id: string }): JSX.Element => (
  <Link className="id" to={jobHref(id)}>
    <Name>{id}</Name>
  </Link>
);
