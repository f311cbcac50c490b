import { number } from "../../format";
import { Name } from "../../parts/small";
import { href, Link } from "../../router";
import { PLACED_FIELD } from "../../states";
import { type Branch, queueHref } from "./tree";

export const QueueLink = ({ name }: { name: string }): JSX.Element => (
  <Link to={queueHref(name)}>
    <Name>{name}</Name>
  </Link>
);

export const JobsLink = (props: { branch: Branch; of: "runningJobs" | "queuedJobs" }) => (
  <Link
    to={href("jobs", {
      queue: props.branch.name,
      state: props.of === "queuedJobs" ? "queued" : PLACED_FIELD,
    })}
  >
    {number(props.branch.queue[props.of])}
  </Link>
);
