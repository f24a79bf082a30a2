import { Link } from "react-router";
import { AccountService } from "@repo/account_service_pb";
import { place } from "../store/places";
import { useCaller, writerScopes } from "../store/session";
import { Field, QueryForm } from "../ui/form";
import { Page, Section } from "../ui/page";
import { Pages } from "../ui/pages";
import { Empty } from "../ui/status";
import { Badge, intakeText } from "../ui/text";

export function Rights({ account }: { account: string }) {
  const caller = useCaller();
  const scopes = writerScopes(caller, account);
  if (caller.operator) return <Badge tone="info">full access</Badge>;
  return scopes.length === 0 ? <Badge>read only</Badge> : <Badge tone="good">{`writes as ${scopes.map(intakeText).join(", ")}`}</Badge>;
}

function Cards({ accounts }: { accounts: { accountId: string; displayName?: string }[] }) {
  if (accounts.length === 0) return <Empty>This session is bound to no account. An operator binds it to one in the bindings file.</Empty>;
  return (
    <ul className="cards">
      {accounts.map(({ accountId, displayName }) => (
        <li key={accountId}>
          <Link to={place("/documents", { account: accountId })}>
            <strong>{accountId}</strong>
            <span className="quiet">{displayName}</span>
            <Rights account={accountId} />
          </Link>
        </li>
      ))}
    </ul>
  );
}

export function AccountsScreen() {
  const caller = useCaller();
  return (
    <Page
      title="Accounts"
      about={
        <span>
          Signed in as <strong>{caller.principal}</strong>
        </span>
      }
    >
      {caller.operator ? (
        <Pages method={AccountService.method.listAccounts} input={{}}>
          {(page) => <Cards accounts={page.accounts} />}
        </Pages>
      ) : (
        <Cards accounts={caller.binding?.accountIds.map((accountId) => ({ accountId })) ?? []} />
      )}
      <Section title="Open an account by id">
        <QueryForm label="Open an account" to="/documents">
          <Field label="Account id" name="account" required />
          <button>Open</button>
        </QueryForm>
      </Section>
      <p className="quiet">
        <kbd>/</kbd> searches an account, and <kbd>j</kbd> and <kbd>k</kbd> move among the rows of a table.
      </p>
    </Page>
  );
}
