import { useQuery } from "@connectrpc/connect-query";
import { Link } from "react-router";
import { type Job, JobKindSchema, JobService, JobState, JobStateSchema } from "@docket/job_service_pb";
import { Workflow } from "../accounts/outcome";
import { errorOf } from "../store/failure";
import { callNumber, documentPlace, entryPlace, place, useParameters } from "../store/places";
import { useCaller } from "../store/session";
import { QueryField, QueryForm } from "../ui/form";
import { Page, Section } from "../ui/page";
import { Pages } from "../ui/pages";
import { Failure, Loaded } from "../ui/status";
import { Facts, Table } from "../ui/table";
import { Badge, figure, nameOf, Outside, size, State, Time } from "../ui/text";

const running = (job: Job | undefined) => job?.state === JobState.RUNNING;

const workOf = (job: Job) => [nameOf(JobKindSchema, job.kind).toLowerCase(), job.archive, job.entryId].filter(Boolean).join(" ");

const JobStateBadge = ({ job }: { job: Job }) =>
  job.activity?.paused ? <Badge>PAUSED</Badge> : <State of={JobStateSchema} is={job.state} />;

function JobProgress({ job }: { job: Job }) {
  const done = job.succeeded + job.skipped + job.failed;
  const counts = Object.entries({ skipped: job.skipped, failed: job.failed }).flatMap(([what, n]) =>
    n > 0n ? `, ${figure(n)} ${what}` : [],
  );
  return (
    <label className="progress">
      <span>
        {figure(done)} of {figure(job.total)}
        {counts}
      </span>
      <progress value={job.total > 0n || !running(job) ? Number(done) : undefined} max={Number(job.total) || 1} />
    </label>
  );
}

function Failures({ job }: { job: Job }) {
  const { accountId, operationId, archive } = job;
  return (
    <Pages method={JobService.method.listJobFailures} input={{ accountId, operationId }} refresh={() => running(job) && 2000}>
      {(page) => (
        <Table
          label="Failures"
          rows={page.failures}
          columns={{
            "Failed on": (f) => {
              if (f.address) return <Link to={documentPlace(f.address)}>{callNumber(f.address)}</Link>;
              return archive ? <Link to={entryPlace({ accountId, archive, entryId: f.entryId })}>{f.entryId}</Link> : f.entryId;
            },
            Reason: (f) => f.reason,
          }}
        />
      )}
    </Pages>
  );
}

function JobDetail({ accountId, operationId }: { accountId: string; operationId: string }) {
  const query = useQuery(
    JobService.method.getJob,
    { accountId, operationId },
    { refetchInterval: ({ state }) => !state.error && running(state.data?.job) && 1000 },
  );
  return (
    <Loaded query={query}>
      {({ job }) =>
        job && (
          <>
            <Facts
              of={{
                Work: workOf(job),
                State: <JobStateBadge job={job} />,
                Progress: <JobProgress job={job} />,
                Bytes: job.bytes > 0n && size(job.bytes),
                Started: (
                  <>
                    <Time at={job.startedAt} /> by {job.automatic ? "the store" : job.caller}
                  </>
                ),
                Ended: job.endedAt && <Time at={job.endedAt} />,
                Workflow: job.workflowId && <Workflow of={job} />,
              }}
            />
            {job.error && <Failure error={errorOf(job.error)} title="The job did not complete" />}
            {job.failed > 0n && <Failures key={job.state} job={job} />}
          </>
        )
      }
    </Loaded>
  );
}

export function JobsScreen() {
  const [{ account, get }, { operator }] = [useParameters(), useCaller()];
  return (
    <Page
      title="Jobs"
      about={operator ? "Long work in this account, as it goes." : "Follow a job that you have started. Only the operator lists them all."}
    >
      {operator && (
        <Pages
          method={JobService.method.listJobs}
          input={{ accountId: account, pageSize: 25 }}
          refresh={(page) => (page.jobs.some(running) ? 1000 : 3000)}
        >
          {(page) => (
            <Table
              label="Jobs"
              rows={page.jobs}
              current={(j) => j.operationId === get("job")}
              empty="No job has run here."
              columns={{
                Job: (j) => <Link to={place("/jobs", { account, job: j.operationId })}>{j.operationId}</Link>,
                Work: workOf,
                State: (j) => <JobStateBadge job={j} />,
                Progress: (j) => <JobProgress job={j} />,
                Started: (j) => <Time at={j.startedAt} />,
                Workflow: (j) => <Outside to={j.workflowUrl}>Temporal</Outside>,
              }}
            />
          )}
        </Pages>
      )}
      <Section title="One job">
        <QueryForm label="Job">
          <QueryField label="Its operation id" name="job" required />
          <button>Follow</button>
        </QueryForm>
        {get("job") && <JobDetail accountId={account} operationId={get("job")} />}
      </Section>
    </Page>
  );
}
